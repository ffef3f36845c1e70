"""The sensor model. `train.py` lists the steps in order."""
