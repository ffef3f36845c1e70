"""Recurrences over many parts at once.

A batch holds a run of readings for each part. They are rearranged into rounds: every part's first reading,
then every second one, with the longest runs first. A round's predecessors are then the start of the round
before, so a recurrence costs one array operation a round and gives the same bits wherever a batch was cut.
"""

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask


class Runs:
    def __init__(self, rows: Indices) -> None:
        """`rows` is each reading's part, in order of arrival."""
        by_part = np.argsort(rows, kind="stable")
        sorted_rows = rows[by_part]
        starts = np.flatnonzero(np.concatenate(([True], sorted_rows[1:] != sorted_rows[:-1])))
        lengths = np.concatenate((starts[1:], [len(rows)])) - starts
        longest = np.argsort(-lengths, kind="stable")
        starts, lengths = starts[longest], lengths[longest]
        sizes = len(starts) - np.bincount(lengths).cumsum()[:-1]
        offsets = sizes.cumsum() - sizes
        round_of = np.repeat(np.arange(len(sizes)), sizes)

        self.parts: Indices = sorted_rows[starts]  # one a run
        self.run: Indices = np.arange(len(rows)) - offsets[round_of]  # each rearranged reading's run
        self.order: Indices = by_part[starts[self.run] + round_of]  # rearranged position → arrival position
        self.last: Indices | slice = offsets[lengths - 1] + np.arange(len(starts))  # each run's last reading
        self.rounds = [(slice(o, o + n), n) for o, n in zip(offsets.tolist(), sizes.tolist(), strict=True)]
        self._previous = offsets[round_of[len(starts) :] - 1] + self.run[len(starts) :]
        if len(sizes) == 1:
            self.last = slice(None)

    def before(self, values: Array, carry: Array) -> Array:
        """Each reading's predecessor's value, and `carry` for the first of a run."""
        return carry if len(self.rounds) == 1 else np.concatenate((carry, values[self._previous]))

    def accumulate(self, operation: np.ufunc, values: Array, carry: Array) -> Array:
        """A running sum or maximum, in place."""
        for rows, count in self.rounds:
            carry = operation(carry[:count], values[rows], out=values[rows])
        return values

    def hold(self, values: Array, update: Mask, carry: Array) -> Array:
        """The latest value at which `update` was true."""
        held = values.astype(carry.dtype)
        if not update.all():
            keep = ~update
            for rows, count in self.rounds:
                np.copyto(held[rows], carry[:count], where=keep[rows])
                carry = held[rows]
        return held

    def streak(self, steps: Floats, keep: Mask, carry: Floats) -> Floats:
        """A running sum that returns to 0 wherever `keep` is false."""
        total = np.zeros(keep.shape, carry.dtype)
        if keep.any():
            total[:] = steps
            for rows, count in self.rounds:
                now = total[rows]
                now += carry[:count]
                now *= keep[rows]
                carry = now
        return total
