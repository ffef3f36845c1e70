import hashlib
import json
import shutil

import pytest

from wearline.core.errors import WearlineError
from wearline.models.bundle import load_bundle


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def swap_graph(folder):
    (folder / "model.onnx").write_bytes(b"junk")
    edit(folder, lambda manifest: manifest.update(checksum=hashlib.sha256(b"junk").hexdigest()))


DAMAGE = {
    "A model is a folder holding": lambda folder: (folder / "model.onnx").unlink(),
    "checksum": lambda folder: (folder / "model.onnx").write_bytes(b"cut short"),
    "not a valid manifest": lambda folder: (folder / "manifest.json").write_bytes(b"\xff{"),
    "missing required field `layout`": lambda folder: edit(folder, lambda m: m.pop("layout")),
    "upgrade Wearline": lambda folder: edit(folder, lambda m: m.update(format_version=99)),
    "above 0": lambda folder: edit(folder, lambda m: m.update(mean_life=0)),
    "differs from the values recorded": lambda folder: edit(
        folder, lambda m: m["examples"]["grid"][0].reverse()
    ),
    "fails its self-check": swap_graph,
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_bundle_is_refused_with_the_cause(wear_bundle, tmp_path, message):
    folder = shutil.copytree(wear_bundle, tmp_path / "model")
    assert load_bundle(folder).model.mean_life == 100
    DAMAGE[message](folder)
    with pytest.raises(WearlineError, match=message):
        load_bundle(folder)
