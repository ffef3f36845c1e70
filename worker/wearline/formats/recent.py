"""A decoder's notes on what it has seen, which no input can grow without bound."""

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_NOTES = 100_000


class Recent(dict[K, V], Generic[K, V]):
    """Forgets everything when full, so it is only for what later messages will tell again."""

    def __init__(self, most: int = MAX_NOTES) -> None:
        super().__init__()
        self._most, self._used = most, 0

    def put(self, key: K, value: V, size: int = 1) -> V:
        """`size` is roughly in names. An entry is charged when it is new or has changed."""
        if self.get(key) != value:
            self._used += size
            if self._used > self._most:
                self.clear()
                self._used = size
            self[key] = value
        return value
