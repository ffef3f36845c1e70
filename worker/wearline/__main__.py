from wearline.cli import main

main(prog_name="wearline")
