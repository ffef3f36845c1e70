"""A decoder's notes on what it has seen, which no input can grow without bound."""

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_NOTES = 100_000


class Recent(dict[K, V], Generic[K, V]):
    """Forgets everything when full, so it is only for what later messages will tell again."""

    def __init__(self, most: int = MAX_NOTES) -> None:
        super().__init__()
        self._most = most

    def put(self, key: K, value: V) -> None:
        if len(self) >= self._most and key not in self:
            self.clear()
        self[key] = value
