"""The columns of a long file that are not read. None may change what its values mean."""

import numpy as np
import pyarrow.compute as pc

from wearline.core.arrays import Indices
from wearline.core.words import listed, quoted
from wearline.files.cells import Chunk, key, mask, names, text
from wearline.files.table import Table


class UnusedColumns:
    """Reports them, and refuses the file if one turns out to hold qualities, or to tell signals apart."""

    def __init__(self, table: Table, *used: int | None) -> None:
        self._report, self._places = table.report, table.others(*used)
        if self._places:
            self._report.warn(
                f"columns not used: {listed(self._places, 30)}. If one says which values are valid, name it "
                'with `column="quality=NAME"`'
            )
        chosen = any(name in ("signal", "tag") for name, _ in table.settings.mapped())
        spellings = {*table.spellings("signal"), *table.spellings("tag")}
        # Those that could as well be the column that names the signal.
        self._rivals = [] if chosen else [name for name in self._places if key(name) in spellings]
        self._beside: dict[tuple[str, int, str], str] = {}  # what each rival says of a machine's signal
        self._has_quality = table.find("quality") is not None

    def check(self, chunk: Chunk, machine: Indices, signals: list[str], signal: Indices) -> None:
        """`machine` and `signal` have a number for each row, the latter into `signals`."""
        for name in () if self._has_quality else self._places:
            self._check_quality(chunk, name)
        for name in self._rivals:
            cells, cell = names(chunk.columns[self._places[name]])
            firsts = np.unique((machine * len(signals) + signal) * len(cells) + cell, return_index=True)[1]
            for at in np.sort(firsts[machine[firsts] >= 0]).tolist():
                ours, theirs = signals[signal[at]], cells[cell[at]]
                if (seen := self._beside.setdefault((name, machine[at], ours), theirs)) != theirs:
                    raise self._report.error(
                        f"{quoted(ours)} comes with {quoted(seen)} and with {quoted(theirs)} in {name!r}, so it "
                        'may be two signals. Say which column names the signal with `column="signal=NAME"`',
                        chunk.rows[at],
                    )

    def _check_quality(self, chunk: Chunk, name: str) -> None:
        cells = text(chunk.columns[self._places[name]])
        bad = mask(pc.starts_with(cells, "bad", ignore_case=True))
        if bad.any() and mask(pc.starts_with(cells, "good", ignore_case=True)).any():
            raise self._report.error(
                f"{name!r} is {quoted(cells[int(bad.argmax())].as_py())}. If it says which values are valid, "
                f'give `column="quality={name}"`; if not, `ignore="{name}"`',
                chunk.rows[bad.argmax()],
            )
