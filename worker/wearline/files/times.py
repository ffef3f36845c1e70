"""The times of a file. Day-month order and the repeated autumn hour are settled once all are seen."""

import re
from collections import defaultdict
from math import inf, nan
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.errors import WearlineError
from wearline.core.words import quoted
from wearline.files.cells import Cells, Chunk, mask, names, text
from wearline.files.dates import ORDERS, moment
from wearline.files.numbers import blank
from wearline.files.table import Table

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EARLIEST, _LATEST = -2.2e9, 7.2e9  # 1900 to 2198: outside lie placeholders such as 9999-12-31
_DAY_AND_CLOCK = (
    r"^(?P<day>\d+[./-]\d+[./-]\d+) (?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[AP]M)?$"
)


def zone_of(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise WearlineError(f"{name!r} is not a time zone; give one such as Europe/Berlin or UTC") from None


class Times:
    """Give it each chunk with `add`, and then ask `finish` for the times."""

    def __init__(self, table: Table) -> None:
        self._table, self._report = table, table.report
        self._zone = zone_of(table.settings.timezone) if table.settings.timezone else None
        self.place, date = table.find("time"), table.find("date")
        self.date = None if date == self.place else date  # a column of its own, beside the time of day
        self._seconds: list[Floats] = []  # (n, ORDERS), or (n, 1) where they agree
        self._zoned: list[Mask] = []
        self._rows: list[Indices] = []
        self._ruled_out: dict[str, str] = {}  # an order, and the first value that it cannot read
        # Dates with dots and dates with slashes may come from different exports, so each proves its own order.
        self._doubts: dict[str, tuple[int, str]] = {}  # a separator, and its first date with two readings
        self._proven: set[str] = set()
        self._unreadable: list[tuple[Indices, Cells]] = []  # rows and their cells, for messages

    def add(self, chunk: Chunk) -> None:
        if self.place is None:
            seconds, zoned = np.full((len(chunk.rows), 1), nan), np.ones(len(chunk.rows), np.bool_)
        else:
            cells = self.cells(chunk)
            seconds, zoned = _iso(cells) or _unix(cells) or self._spelled(cells, chunk.rows)
        seconds[(seconds < _EARLIEST) | (seconds > _LATEST)] = inf
        self._seconds.append(seconds)
        self._zoned.append(zoned)
        self._rows.append(chunk.rows)
        if (wrong := np.isinf(seconds).any(axis=1)).any():
            self._unreadable.append((chunk.rows[wrong], cells.filter(pa.array(wrong))))

    def cell(self, row: int) -> str:
        """What stands in a row whose time cannot be read."""
        rows, cells = next(piece for piece in self._unreadable if row <= piece[0][-1])
        return str(cells[int(rows.searchsorted(row))].as_py())

    def problem(self, row: int) -> str:
        cell = self.cell(row)
        problem = f"the time is not a full date, such as 2026-01-31 14:00, or a Unix time: {quoted(cell)}"
        if re.fullmatch(r"[\d.,]+", cell):
            problem += '. If it counts hours or cycles, use `column="meter=NAME"`'
        return problem

    def cells(self, chunk: Chunk) -> Cells:
        assert self.place is not None
        cells = chunk.columns[self.place]
        if pa.types.is_floating(cells.type):  # as text it would get an exponent, and pass for rounded
            cells = pa.array([f"{x:.6f}" if x == x else "" for x in np.array(cells, np.float64).tolist()])
        cells = text(cells)
        if self.date is None:
            return cells
        day = pc.replace_substring_regex(text(chunk.columns[self.date]), r"[T ]00:00:00(\.0+)?$", "")
        whole = pc.match_substring_regex(cells, r"\d[./-]\d\d?[./-]\d|^\d{9}|[a-zA-Z]{3}.*\d{4}")
        return text(pc.if_else(whole, cells, pc.binary_join_element_wise(day, cells, " ")))

    def finish(self, series: Indices) -> Floats:
        """Unix seconds; NaN for none and infinity for unreadable. A series is in the order taken."""
        column = ORDERS.index(self._order())
        seconds = np.concatenate([some[:, min(column, some.shape[1] - 1)] for some in self._seconds])
        local = ~np.concatenate(self._zoned) & np.isfinite(seconds)
        if local.any() and self._zone is None:
            self._report.note("times without a zone taken as UTC (see `timezone=`)")
        elif local.any():
            self._report.note(f"local times in {self._zone}")
            seconds[local] = self._in_zone(seconds[local], series[local], np.concatenate(self._rows)[local])
        return seconds

    def _spelled(self, cells: Cells, rows: Indices) -> tuple[Floats, Mask]:
        """Each cell's seconds under each of ORDERS, and whether it has a zone. Notes what the dates prove."""
        days, clock = _without_clock(cells)
        distinct, codes = names(days)
        stated = self._table.settings.date_order
        moments = np.array([moment(cell, stated == "ymd") for cell in distinct], np.float64).reshape(-1, 4)
        seconds = moments[:, :3]
        readable = ~np.isnan(seconds).all(axis=1)
        if any(re.fullmatch(r"\d{5}([.,]\d+)?", cell) for cell in distinct[:100]):
            self._report.note("numbers such as 46023 taken as a spreadsheet's dates")

        def first(which: Mask) -> tuple[int, str]:
            at = int(which[codes].argmax())
            return int(rows[at]), cells[at].as_py()

        for column, order in enumerate(ORDERS):
            if (wrong := readable & np.isnan(seconds[:, column])).any():
                row, cell = first(wrong)
                self._ruled_out.setdefault(order, f"{quoted(cell)} in row {row}")
        differs = np.fmax.reduce(seconds, axis=1) > np.fmin.reduce(seconds, axis=1)
        if differs.any() or self._ruled_out:
            for mark in "./-":
                own = np.array([mark in cell[:3] for cell in distinct], np.bool_)
                if (own & differs).any():
                    self._doubts.setdefault(mark, first(own & differs))
                if (own & readable & np.isnan(seconds[:, :2]).any(axis=1)).any():
                    self._proven.add(mark)
        seconds[~readable & ~blank(pa.array(distinct, pa.string()))] = inf
        return seconds[codes] + clock[:, None], moments[codes, 3] > 0

    def _order(self) -> str:
        stated, ruled_out = self._table.settings.date_order, self._ruled_out
        if stated in ruled_out:
            raise self._report.error(f'{ruled_out[stated]} is not a date under `date_order="{stated}"`')
        possible = [stated] if stated else [order for order in ORDERS if order not in ruled_out]
        if not possible:
            raise self._report.error(
                f"the dates mix orders: {ruled_out['mdy']} has the day first and {ruled_out['dmy']} the "
                "month. Export them again as year-month-day"
            )
        doubts = list(self._doubts.values())
        if not stated and (unproven := [at for mark, at in self._doubts.items() if mark not in self._proven]):
            doubts, possible = unproven, [order for order in ORDERS if order != "ymd" or order in possible]
        if len(possible) > 1 and doubts:
            row, cell = min(doubts)
            ways = " or ".join(_ORDER_NAMES[order] for order in possible)
            options = " or ".join(f'`date_order="{order}"`' for order in possible)
            raise self._report.error(f"{quoted(cell)} may be {ways}. Say which with {options}", row)
        if doubts or ruled_out:
            self._report.note(f"dates {_ORDER_NAMES[possible[0]]}")
        return possible[0]

    def _in_zone(self, clock: Floats, series: Indices, rows: Indices) -> Floats:
        whole = np.floor(clock)
        index = pd.DatetimeIndex(whole.astype("datetime64[s]"))
        one, other = (
            index.tz_localize(self._zone, ambiguous=np.full(len(index), summer), nonexistent="shift_forward")
            .tz_convert(None)
            .to_numpy("datetime64[s]")
            .astype(np.float64)
            for summer in (True, False)
        )
        earlier, later = np.minimum(one, other), np.maximum(one, other)
        skipped = index.tz_localize(
            self._zone, ambiguous=np.ones(len(index), np.bool_), nonexistent="NaT"
        ).isna()
        self._report.mark(
            rows[skipped],
            f"in the hour that {self._zone} skips in spring, moved to its end; check `timezone=`",
        )
        nights: dict[tuple[int, float], list[int]] = defaultdict(list)
        for place in np.flatnonzero(earlier < later).tolist():
            nights[int(series[place]), later[place] // (86400 * 30)].append(place)
        backwards = _newest_first(clock, series) if nights else False
        for places in nights.values():
            night = np.array(places[::-1] if backwards else places)
            second = _second_pass(clock[night])
            earlier[night[second]] = later[night[second]]
            if not second.any():
                self._report.mark(rows[night], "in the hour that repeats in autumn, taken as its first pass")
        return earlier + (clock - whole)


def _iso(cells: Cells) -> tuple[Floats, Mask] | None:
    """The fast way, for a chunk that is all ISO 8601 with zones or all without."""
    for zone in ("UTC", None):
        try:
            cells[:1].cast(pa.timestamp("ns", zone))  # failing is slow, so fail on one cell
            stamps = np.array(cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
        except pa.ArrowInvalid:
            continue
        return (stamps // 1000 / 1e6)[:, None], np.full(len(cells), zone is not None)
    return None


def _unix(cells: Cells) -> tuple[Floats, Mask] | None:
    """The fast way, for a chunk that is all Unix times of our years, in seconds to nanoseconds."""
    if not mask(pc.match_substring_regex(cells, r"^1\d{9}(\d{3}){0,3}(\.\d+)?$")).all():
        return None
    numbers = np.array(cells.cast(pa.float64()))
    per_second = 10 ** (np.floor(np.log10(numbers)) - 9)
    return (numbers / per_second)[:, None], np.ones(len(cells), np.bool_)


def _without_clock(cells: Cells) -> tuple[Cells, Floats]:
    """Cells less a plain time of day, and that in seconds. Dates are slow to read, but few are distinct."""
    coded = cells.dictionary_encode()
    parts = pc.extract_regex(coded.dictionary, _DAY_AND_CLOCK)
    hour, minute, second = (np.array(pc.utf8_lpad(parts.field(x), 1, "0").cast(pa.float64())) for x in "hms")
    morning, afternoon = (mask(pc.equal(parts.field("half"), half)) for half in ("AM", "PM"))
    hour = np.where((morning | afternoon) & (hour <= 12), hour % 12 + 12 * afternoon, hour)
    clock = np.where(mask(parts.is_valid()), hour * 3600 + minute * 60 + second, 0.0)
    days = pc.if_else(parts.is_valid(), parts.field("day"), coded.dictionary)
    return days.take(coded.indices), clock[np.array(coded.indices, np.intp)]


def _newest_first(clock: Floats, series: Indices) -> bool:
    order = np.argsort(series, kind="stable")
    return bool(np.sign(np.diff(clock[order]))[np.diff(series[order]) == 0].sum() < 0)


def _second_pass(clock: Floats) -> Mask:
    """Which of one night's doubtful times came after the clocks went back."""
    back = np.flatnonzero(np.diff(clock) < 0)
    if len(back) == 1:
        return np.arange(len(clock)) > int(back[0])
    again: Mask = pd.Series(clock).duplicated().to_numpy()  # sorted by local time: each comes twice
    return again
