"""Train the demo's model again, with default settings: python -m wearline_simulators.demo.rebuild"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.demo.seals import SIGNAL, Seals
from wearline_simulators.scenario import Scenario
from wearline_simulators.training_files import EVENTS, READINGS, write_files

_FLEET = Scenario(machines=100, seed=100)  # not the pumps of the demo, the tests or the benchmarks
_TRAIN = f"train --readings {READINGS} --events {EVENTS} --conditions load --out model"


def main() -> int:
    seals = Seals(_FLEET.machines, _FLEET.seed)
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), (seals.measure(step, step.values[:, 0]) for step in _FLEET.history(1000)))
        command = [sys.executable, "-m", "wearline", *_TRAIN.split()]
        if status := subprocess.run(command, cwd=folder, check=False).returncode:
            return status
        if SIGNAL not in load_bundle(Path(folder, "model")).model.layout.watched:
            sys.exit(f"The new model does not watch {SIGNAL}, so the demo would show no `changed` alert.")
        shutil.copytree(Path(folder, "model"), MODEL, dirs_exist_ok=True)
    print(f"Copied it to {MODEL}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
