"""A model in memory."""

from dataclasses import dataclass
from pathlib import Path

from wearline.api.keywords import Location
from wearline.models.bundle import Bundle, Manifest, load_bundle


@dataclass(frozen=True, repr=False)
class Model:
    """What `train`, `assume` and `load` give, and `replay` takes."""

    bundle: Bundle
    summary: str = ""  # what training found; empty for a model that was loaded

    @property
    def manifest(self) -> Manifest:
        """Its family, unit, signals, attributes and held-out metrics."""
        return self.bundle.manifest

    def save(self, folder: Location) -> None:
        """Write the bundle that a worker loads. A model that is already there is replaced."""
        self.bundle.save(Path(folder))

    def __repr__(self) -> str:
        manifest = self.manifest
        return self.summary or f"<{manifest.family} model of {manifest.component}, in {manifest.layout.unit}>"


def load(folder: Location) -> Model:
    """Read a bundle, and check it."""
    return Model(load_bundle(Path(folder)))
