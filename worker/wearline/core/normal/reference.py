"""The value that the fleet's healthy machines show, given how they are run."""

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.layout import Layout
from wearline.core.signals.averages import Channels


class Reference:
    """The reference of a layout's watched signals."""

    def __init__(self, layout: Layout) -> None:
        channels = Channels(layout)
        self.places = np.array([layout.names.index(name) for name in layout.watched], np.intp)
        self.conditions = channels.conditions  # like `places`, these index the layout's signals
        self.centre = channels.intercept[self.conditions]
        self._pairs = channels.pairs
        self._intercept = channels.intercept[self.places]
        self._coefficients = channels.coefficients[:, self.places]

    def at(self, conditions: Floats) -> Floats:
        """(n, watched), from (n, conditions) in their own units."""
        linear = conditions - self.centre
        terms = np.concatenate((linear, linear[:, self._pairs[0]] * linear[:, self._pairs[1]]), axis=1)
        values: Floats = self._intercept + terms @ self._coefficients
        return values
