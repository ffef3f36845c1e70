"""One more signal for the demo's pumps, with a fault that their training history never had."""

from dataclasses import replace

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.events import Batch

SIGNAL = "seal_temperature"
_LOADED, _SPREAD, _NOISE = 0.1, 1.5, 0.5  # °C: for each percent of load, between pumps, and between readings
_IDLING = 45.0
_RISE, _HOTTEST = 1.0, 9.0  # °C more a step once a seal runs dry, and in all


class Seals:
    """A seal's temperature follows the load and says nothing of wear. It climbs when the seal runs dry."""

    def __init__(self, machines: int, seed: int) -> None:
        self._random = np.random.default_rng([seed, 3])
        self._idling = self._random.normal(_IDLING, _SPREAD, machines)
        self._heat = np.zeros(machines)
        self.dry = np.zeros(machines, np.bool_)

    def measure(self, step: Batch, load: Floats) -> Batch:
        """A step of the pumps, with this signal too. `load` is the true one, whatever its sensor shows."""
        self._heat = np.minimum(self._heat + _RISE, _HOTTEST) * self.dry
        healthy = self._idling + _LOADED * load
        measured = self._random.normal(healthy + self._heat, _NOISE).round(2).astype(np.float32)
        return replace(step, signals=(*step.signals, SIGNAL), values=np.column_stack((step.values, measured)))
