"""The table that says which machine and signal a plant's tag stands for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tag:
    """The signal is `value * scale + offset`. The signal `meter` is the machine's meter."""

    machine: str
    signal: str
    scale: float = 1.0
    offset: float = 0.0
