"""One date or time, however it is spelled."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from math import nan

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")
# Seconds under each of ORDERS, NaN where that reading is impossible, and whether the text fixes the zone.
# Without a zone they are the seconds at which a clock in UTC would show this.
Moment = tuple[float, float, float, bool]

_UNREADABLE: Moment = (nan, nan, nan, False)
_NUMERIC = re.compile(
    r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?"
    r"(?:(?:T|,? |_)(\d\d?)[:.h](\d\d)(?:[:.](\d\d)(?:[.,:](\d+))?)? ?(?:([AP])\.?M\.?)?)?"
    r" ?(Z|UTC|GMT)? ?(?:([+-])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
_EXCEL_EPOCH = -2209161600.0


class _Months(parser.parserinfo):
    MONTHS = [  # noqa: RUF012
        tuple(names.split())  # type: ignore[misc]
        for names in (
            "jan january januar janv janvier ene enero gen gennaio januari jän",
            "feb february februar févr février febrero febbraio februari fev",
            "mar march mär märz mrz mars marzo mrt maart",
            "apr april avr avril abr abril aprile",
            "may mai mayo mag maggio mei maj",
            "jun june juni juin junio giu giugno",
            "jul july juli juil juillet julio lug luglio",
            "aug august août ago agosto augustus",
            "sep sept september septembre septiembre set settembre",
            "oct october okt oktober octobre octubre ott ottobre out",
            "nov november novembre noviembre",
            "dec december dez dezember déc décembre dic diciembre dicembre",
        )
    ]


_MONTHS = _Months()


def moment(text: str, year_first: bool = False) -> Moment:
    """`year_first` lets 24/01/15 be in 2024, which otherwise takes dashes."""
    if match := _NUMERIC.fullmatch(text):
        return _numeric(match, year_first)
    if re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?", text):
        return _number(text)
    with suppress(ValueError):
        return _same(datetime.fromisoformat(text))
    text = re.sub(r"(?<=[+-]\d{4}) \([^()]*\)$", "", text)  # JavaScript adds the zone's name to its offset
    # Parsing words is slow, and a historian's export has many times for each date.
    if (parts := re.fullmatch(r"([^:]+?),? (\d\d?(?::|\.\d\d\.\d\d).*)", text)) and 0 < (
        day := _worded(parts[1])[0]
    ) < 1e10:
        plain = f"{datetime.fromtimestamp(day, UTC):%Y-%m-%d} {parts[2]}"
        if match := _NUMERIC.fullmatch(plain):
            return _numeric(match, year_first)
    return _worded(text)


def _same(when: datetime) -> Moment:
    seconds = (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    return seconds, seconds, seconds, when.tzinfo is not None


def _numeric(match: re.Match[str], year_first: bool) -> Moment:
    a, separator, b, c, hours, minutes, seconds, fraction, half, utc, sign, *shift = match.groups()
    hour, minute, second = int(hours or 0), int(minutes or 0), int(seconds or 0)
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half.upper() == "P")
    clock = hour * 3600 + minute * 60 + second + float(f"0.{fraction or 0}")
    if clock > 86400 or minute > 59 or second > 60:
        return _UNREADABLE
    if sign:
        clock -= int(f"{sign}1") * (int(shift[0]) * 3600 + int(shift[1] or 0) * 60)
    zoned = bool(utc or sign)
    if len(a) > 2:
        at = _midnight(a, b, c) + clock
        return at, at, at, zoned
    ymd = _midnight(a, b, c) if year_first or separator == "-" else nan
    return _midnight(c, b, a) + clock, _midnight(c, a, b) + clock, ymd + clock, zoned


def _midnight(year: str, month: str, day: str) -> float:
    if len(year) not in (2, 4):
        return nan
    century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
    try:
        return datetime(century + int(year), int(month), int(day), tzinfo=UTC).timestamp()
    except ValueError:
        return nan


def _number(text: str) -> Moment:
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text):
        with suppress(ValueError):
            return _same(datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}"))
    if re.fullmatch(r"\d([.,]\d{1,6})?[eE]\+?\d+", text):  # a spreadsheet has rounded it by hours or days
        return _UNREADABLE
    number = float(text.replace(",", "."))
    if 29221 <= number < 73051:  # a spreadsheet's count of days, from 1980 to 2100
        at = round(_EXCEL_EPOCH + number * 86400, 0)
        return at, at, at, False
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= (at := number / per_second) < 1e10:
            return at, at, at, True
    return _UNREADABLE


@lru_cache(maxsize=4096)
def _worded(text: str) -> Moment:
    """A date with its month in letters. One that leaves out the day or year, or names a zone, is refused."""
    if len(text) > 60 or not any(_MONTHS.month(word) for word in re.findall(r"[^\W\d]+", text)):
        return _UNREADABLE
    try:
        with warnings.catch_warnings(action="error"):
            one, other = (
                parser.parse(text, _MONTHS, default=datetime(year, 1, day), tzinfos=_zone)  # noqa: DTZ001
                for year, day in ((2000, 1), (2004, 2))
            )
    except (ValueError, OverflowError, Warning):
        return _UNREADABLE
    return _same(one) if one == other else _UNREADABLE


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name not in (None, "UTC", "GMT", "Z") or (name and offset):
        raise ValueError("an abbreviation such as CST names several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))
