"""The signals that a worker decodes: those that its models read, and those that it only keeps."""

from collections.abc import Mapping, Sequence

from wearline.core.events import Batch, Event, Reading

Strays = dict[int, dict[str, float]]  # by a reading's place in its batch: all of its values

_MOST_OTHERS = 100


class Vocabulary:
    """A batch has a column for each of `signals`, which grow as others arrive.

    Where every machine has names of its own there would be too many columns. So they stop growing, and a reading
    with any further signal is a *stray*, whose values go to the history beside the batch.
    """

    def __init__(self) -> None:
        self.signals: tuple[str, ...] = ()
        self._known: set[str] = set()
        self._room = _MOST_OTHERS

    def need(self, signals: Sequence[str]) -> None:
        """A model reads these."""
        if not self._known.issuperset(signals):
            self.signals = tuple(dict.fromkeys((*signals, *self.signals)))
            self._known.update(signals)

    def gather(
        self, items: Sequence[Reading | Event], rejected: Mapping[str, str] | None = None
    ) -> tuple[Batch, Strays]:
        # A `Row` was decoded by these very signals, and has no others.
        novel = [one for one in items if type(one) is Reading and not self._known.issuperset(one.values)]
        stray = {id(one) for one in novel if not self._learn(one)}
        strays: Strays = {}
        if stray:
            readings = (one for one in items if isinstance(one, Reading))
            strays = {place: one.values for place, one in enumerate(readings) if id(one) in stray}
        return Batch.of(items, self.signals, rejected), strays

    def _learn(self, reading: Reading) -> bool:
        """Returns whether there was room for all of its signals."""
        new = [name for name in reading.values if name not in self._known]
        if len(new) > self._room:
            return False
        self.signals, self._room = (*self.signals, *new), self._room - len(new)
        self._known.update(new)
        return True
