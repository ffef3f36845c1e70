"""The column of a lifetimes table that says which lives ended in a failure."""

import re

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.words import quoted
from wearline.files.cells import Chunk, key, strings, words_in
from wearline.files.numbers import Numbers
from wearline.files.table import Table
from wearline.files.words import FALSE, TRUE

_FAILED = "failed|failures?|fail|broken|breakdown|dead|died|corrective|unplanned|uncensored|ausfall|ausgefallen|defekt"
_SURVIVED = (
    "(right)?censored|suspended|suspension|running|working|operating|operational|alive|active|healthy|intact|ok"
    "|surviv(ed|ing|ors?)|inservice|inuse|planned|preventive|preventative|unfailed|(not|non|never)failed|notbroken"
    "|failurefree|zensiert"
)
_EITHER = "cens|censor|censoring|nofail(ures?)?"  # "No. failures" counts them
_TICKS = {"x", "✓", "✔"}


def outcomes(table: Table, chunk: Chunk, place: int) -> Floats:
    """1 for a failure, 0 for none, and NaN for a cell that says neither."""
    cells, name = strings(chunk.columns[place]), table.header[place]
    words = [key(cell) if not cell.startswith("-") else cell for cell in cells]
    numbers, one = Numbers(table).read(chunk, place), _one_is_a_failure(name)
    if one is None and np.isfinite(numbers).any():
        raise table.report.error(
            f"in a column called {name!r}, 1 may mean a failure or a survivor. "
            "Rename it 'failed' or 'censored', whichever 1 means"
        )
    yes = bool(one)
    if one is False:
        table.report.note(f"1 or yes in {name!r} means no failure")
    meanings = _meanings(set(words), yes)
    found = np.array([meanings.get(word, np.nan) for word in words], np.float64)
    return np.where(np.isin(numbers, (0, 1)), numbers == yes, found)


def failures(table: Table, chunk: Chunk, place: int) -> Mask:
    found = outcomes(table, chunk, place)
    if (unknown := np.isnan(found)).any():
        cell = strings(chunk.columns[place])[unknown.argmax()]
        raise table.report.error(
            f"{table.header[place]!r} is {quoted(cell) if cell else 'empty'}. Write 1, yes, failed or F for a "
            "failure, and 0, no, censored or S for a life that had not failed",
            chunk.rows[unknown.argmax()],
        )
    return np.asarray(found == 1)


def _one_is_a_failure(name: str) -> bool | None:
    """By a key such as "(0 = failed)", or else by the name's words. None if it may be either."""
    for digit, meaning in re.findall(r"([01]) ?= ?([^\W\d][^,;/=()\d]*)", name):
        if (said := _told(meaning)) in ([True], [False]):
            return said == [digit == "1"]
    said = _told(name)
    # "In-service failure" is a failure, but "suspended/failed" lists the two.
    if None in said or (said[:2] == [False, True] and re.search(r"/|\bor\b", name, re.IGNORECASE)):
        return None
    return not said or True in said


def _told(text: str) -> list[bool | None]:
    """For each phrase that speaks of failures, True; of survivors, False; and of either, None."""
    kinds = {
        _EITHER: None,
        f"{_FAILED}|(not|non)({_SURVIVED})": True,
        f"(is|was|still)?({_SURVIVED})(flag)?": False,
    }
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
    meanings = {word: True for word in words if re.fullmatch(_FAILED, word)}
    meanings |= {word: False for word in words if re.fullmatch(f"{_SURVIVED}|c|replaced|retired", word)}
    meanings |= dict.fromkeys(("t", *TRUE, *_TICKS), yes) | dict.fromkeys(FALSE, not yes)
    meanings["f"] = not yes if words & {"t", *TRUE} and "s" not in words else True
    meanings["s"] = yes if words & set(FALSE) and "f" not in words else False
    if words & _TICKS and words <= {"", *_TICKS}:
        meanings[""] = not yes
    return meanings
