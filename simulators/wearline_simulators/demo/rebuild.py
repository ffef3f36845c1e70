"""Train the demo's model again, with default settings: python -m wearline_simulators.demo.rebuild"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wearline_simulators.demo import MODEL
from wearline_simulators.scenario import Scenario
from wearline_simulators.training_files import EVENTS, READINGS, write_files

_FLEET = Scenario(machines=100, seed=100)  # not the pumps of the demo, the tests or the benchmarks


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), _FLEET.history(1000))
        train = [
            "train",
            "--readings",
            READINGS,
            "--events",
            EVENTS,
            "--conditions",
            "load",
            "--out",
            "model",
        ]
        status = subprocess.run(
            [sys.executable, "-m", "wearline", *train], cwd=folder, check=False
        ).returncode
        if status == 0:
            shutil.copytree(Path(folder, "model"), MODEL, dirs_exist_ok=True)
            print(f"Copied it to {MODEL}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
