"""C-MAPSS FD001 as Wearline's files, and the bundle that `wearline train` makes of it by default.

Both are made once and shared by all test processes, until the code that makes them changes. Do not write to them.
"""

import getpass
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from examples.cmapss import CONDITIONS, Converted, convert
from tests.support.servers import ROOT, data_folder

_MAKERS = (
    "examples/cmapss.py",
    "training/**/*.py",
    "worker/**/*.py",
)


def _once(name, makers, make):
    code = b"".join(path.read_bytes() for pattern in makers for path in sorted(ROOT.glob(pattern)))
    cache = Path(tempfile.gettempdir()) / f"wearline-tests-{getpass.getuser()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    folder = cache / f"{name}-{hashlib.sha256(code).hexdigest()[:16]}"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "done").exists():
            make(folder)
            (folder / "done").touch()
    return folder


def fd001_files():
    """Paths: train_readings, train_events, test_readings and test_truth."""
    source = data_folder("cmapss")
    folder = _once("fd001", _MAKERS[:1], lambda folder: convert(source, folder, "FD001"))
    return Converted(*(folder / f"{name}.csv" for name in Converted._fields))


def fd001_bundle():
    """The bundle's folder."""
    files = fd001_files()
    command = [
        sys.executable,
        "-m",
        "wearline",
        "train",
        "--unit",
        "cycles",
        "--conditions",
        ",".join(CONDITIONS),
    ]
    command += ["--readings", files.train_readings, "--events", files.train_events, "--afresh"]
    return _once("model", _MAKERS, lambda folder: subprocess.run([*command, "--out", folder], check=True))
