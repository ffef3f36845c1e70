"""A column that says which rows are failures: the `event=` of a table of lives, or the `failed=` of readings."""

import re

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.words import quoted
from wearline.files.cells import Chunk, key, names, strings, typed_key, words_in
from wearline.files.numbers import BLANKS, Numbers
from wearline.files.table import Table
from wearline.files.words import FALSE, TRUE

_FAILED = "failed|failures?|fail|broken|breakdown|dead|died|corrective|unplanned|uncensored|ausfall|ausgefallen|defekt"
_SURVIVED = (
    "(is|was|still)?((right)?censored|suspended|suspension|running|working|operating|operational|alive|active"
    "|healthy|intact|ok|surviv(ed|ing|ors?)|inservice|inuse|planned|preventive|preventative|unfailed"
    "|(not|non|never|no)failed|notbroken|failurefree|zensiert)"
)
_EITHER = "cens|censor|censoring|nofail(ures?)?"  # "No. failures" counts them
_NO_MODE = f"{_SURVIVED}|right|cens|replaced|retired|no|nofailure|0"
_TICKS = {"x", "✓", "✔"}
# The kinds of censoring, as textbooks' tables give them. All but `right` are failures.
LEFT, INTERVAL = ("left", "leftcensored"), ("interval", "intervalcensored")
_KINDS = dict.fromkeys((*LEFT, *INTERVAL, "exact"), True) | {"right": False}


def column_and_value(table: Table, option: str) -> tuple[str, str | None]:
    """`status=2` names a column and the value in it that marks a failure, unless a column is called just that."""
    name, equals, value = option.rpartition("=")
    return (name.strip(), value.strip()) if equals and key(option) not in table.keys else (option, None)


def speaks_of_failure(text: str) -> bool:
    return True in _told(text)


def is_survivor(cell: str) -> bool:
    """Whether a cell that could hold a failure mode says that there was no failure."""
    return cell.lower() in BLANKS or bool(re.fullmatch(_NO_MODE, typed_key(cell)))


def outcomes(table: Table, chunk: Chunk, place: int, value: str | None, option: str) -> Floats:
    """1 for a failure, 0 for none, and NaN for a cell that says neither.

    `value` is the one that marks a failure, if the user gave it in `option`.
    """
    (cells, codes), name = names(chunk.columns[place]), table.header[place]
    words = [key(cell) if not cell.startswith("-") else cell for cell in cells]
    numbers = Numbers(table).read(chunk, place)
    if value is not None:
        same = np.array([word == key(value) if word else np.nan for word in words], np.float64)[codes]
        return np.where(numbers == float(value), 1.0, same) if value.isdecimal() else same
    one = _one_is_a_failure(name)
    if one is None and np.isfinite(numbers).any():
        raise table.report.error(
            f"in a column called {name!r}, 1 may mean a failure or a survivor. "
            f'Give the value that marks a failure, with `{option}="{name}=1"` or `{option}="{name}=0"`'
        )
    yes = bool(one)
    if one is False:
        table.report.note(f"1 or yes in {name!r} means no failure")
    meanings = _meanings(set(words), yes)
    found = np.array([meanings.get(word, np.nan) for word in words], np.float64)[codes]
    return np.where(np.isin(numbers, (0, 1)), numbers == yes, found)


def refuse_unknown(table: Table, chunk: Chunk, place: int, unknown: Mask, option: str) -> None:
    if unknown.any():
        cell, name = strings(chunk.columns[place])[unknown.argmax()], table.header[place]
        raise table.report.error(
            f"{name!r} is {quoted(cell) if cell else 'empty'}. Write 1, yes, failed or F for a failure, and 0, no, "
            f'censored or S for none; or give the value that marks a failure with `{option}="{name}=VALUE"`',
            chunk.rows[unknown.argmax()],
        )


def could_be_outcomes(cells: set[str]) -> bool:
    """Whether these, the distinct cells of a column, look as if they told failures from survivors."""
    words = {key(cell).removesuffix(".0") for cell in cells} - {""}
    if any(re.fullmatch(f"{_SURVIVED}|right", word) for word in words):
        return True
    return bool(words) and (words <= {"0", "1", "2"} or words <= _meanings(words, True).keys())


def _one_is_a_failure(name: str) -> bool | None:
    """By a key such as "(0 = failed)", or else by the name's words. None if it may be either."""
    for digit, meaning in re.findall(r"([01]) ?= ?([^\W\d][^,;/=()\d]*)", name):
        if (said := _told(meaning)) in ([True], [False]):
            return said == [digit == "1"]
    said = _told(name)
    # "In-service failure" is a failure, but "suspended/failed" lists the two. `c` is short for censored.
    lists_both = said[:2] == [False, True] and re.search(r"/|\bor\b", name, re.IGNORECASE)
    if None in said or lists_both or key(name) == "c":
        return None
    return not said or True in said


def _told(text: str) -> list[bool | None]:
    """For each phrase that speaks of failures, True; of survivors, False; and of either, None."""
    kinds = {_EITHER: None, f"{_FAILED}|(not|non){_SURVIVED}": True, f"{_SURVIVED}(flag)?": False}
    words, said = words_in(text), list[bool | None]()
    while words:
        for size in (2, 1):  # "not failed" is one phrase
            if found := [
                kind for pattern, kind in kinds.items() if re.fullmatch(pattern, "".join(words[:size]))
            ]:
                said += found[:1]
                break
        del words[:size]
    return said


def _meanings(words: set[str], yes: bool) -> dict[str, bool]:
    """A letter goes by its partner: F is false beside T or Y, and S is sí or sim beside N."""
    meanings = _KINDS | {word: True for word in words if re.fullmatch(_FAILED, word)}
    meanings |= {word: False for word in words if re.fullmatch(f"{_SURVIVED}|c|replaced|retired", word)}
    meanings |= dict.fromkeys(("t", *TRUE, *_TICKS), yes) | dict.fromkeys(FALSE, not yes)
    meanings["f"] = not yes if words & {"t", *TRUE} and "s" not in words else True
    meanings["s"] = yes if words & set(FALSE) and "f" not in words else False
    if words & _TICKS and words <= {"", *_TICKS}:
        meanings[""] = not yes
    return meanings
