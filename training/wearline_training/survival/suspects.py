"""Columns and rows that are not what a model would take them for."""

import re
from typing import Any

import numpy as np
import pandas as pd

from wearline.core.arrays import Indices
from wearline.core.errors import WearlineError
from wearline.core.words import listed
from wearline.files.cells import words_in
from wearline.files.dates import moment
from wearline.files.repeats import identifies, numbered
from wearline_training.survival.leaks import attribute_leak, known_only_after_failure, numeric
from wearline_training.survival.lives import Lives

_CODES = {"id", "code", "type", "model", "no", "nr", "number", "line", "batch", "lot", "site", "plant"}
_CODES |= {"supplier", "vendor", "manufacturer", "provider", "material", "center", "centre"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_WHEN = {
    "installed",
    "installation",
    "commissioned",
    "fitted",
    "built",
    "manufactured",
    "removed",
    "replaced",
}
_WHEN |= {"start", "started", "end", "ended", "since", "on", "datum"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{1,4}[./-](\d{1,2}|[A-Za-z]{3})[./-]\d{2,4}($|[ T])")
_ROLES = dict.fromkeys(("entry", "entryage", "entrytime", "ageatentry"), "entry")
_ROLES |= dict.fromkeys(("count", "qty", "quantity"), "weight")
_KEEP = "If it is known while the part runs and bears on its life, name it with `keep=`"


def _whole(column: "pd.Series[Any]") -> bool:
    return numeric(column) and bool((column.dropna() % 1 == 0).all())


def holds_codes(name: str, column: "pd.Series[Any]") -> bool:
    """As in `supplier_id`, where 3 is not more than 2."""
    return _whole(column) and bool(_CODES & set(words_in(name)[-1:]))


def suspicion(name: str, column: "pd.Series[Any]", lives: Lives) -> str | None:
    """Why this column is no attribute, if it seems not to be."""
    words, known = words_in(name), column.dropna()
    varied = known.nunique() > min(8, len(known) / 2)
    if numeric(column) and (role := _ROLES.get("".join(words))):
        return (
            f"it looks like the column for `{role}=`, which changes the fit. Give it there, or with `keep=`"
        )
    if _dated(words, known, varied):
        return "it holds dates, which do not recur. For a generation of parts, add a column that names it"
    counting = _whole(column) and len(known) > 9 and known.is_unique and np.ptp(known) < len(known) * 1.02
    named = (varied and identifies(name)) or (numbered(name) and known.nunique() > max(8, len(known) / 2))
    if counting or (named and (_whole(column) or not numeric(column))):
        return f"it identifies rows or machines. {_KEEP}"
    answer = attribute_leak(name, column, lives)
    if not numeric(column) and known_only_after_failure(name, column, lives):
        return f"it gives away whether the part failed. If it says how, name it with `mode=`. {_KEEP}"
    return answer and f"it gives away {answer}. {_KEEP}"


def _dated(words: list[str], known: "pd.Series[Any]", varied: bool) -> bool:
    """A spreadsheet's 45000 and an export's 20230315 are dates only under a name that says so."""

    def is_date(text: str) -> bool:
        return bool(_DATE.match(text)) or not np.isnan(moment(text)[:3]).all()

    some = known.head(200)
    if not numeric(known):
        return bool(some.map(lambda text: not text.isdigit() and is_date(text)).mean() > 0.8)
    if varied and _DATE_WORDS & set(words):
        return True
    named = _DATE_WORDS & set(words) or _WHEN & set(words[-1:])
    return bool(named and some.map("{:.15g}".format).map(is_date).mean() > 0.8)


def stray_ages(lives: Lives, rows: Indices) -> list[str]:
    """A few ages far above all others flatten the fitted shape, and can turn the advice to "run to failure".

    Ten times the next age is a caution. A hundred times, as with a date in the column, is refused.
    """
    order = np.argsort(-lives.upper)
    logs, above = np.log(lives.upper[order]), lives.weight[order].cumsum()[:-1]
    few = np.flatnonzero(above <= max(1, 0.02 * lives.count))
    if len(lives) < 8 or not len(few):
        return []
    last = few[(logs[few] - logs[few + 1]).argmax()]
    gap = logs[last] - logs[last + 1]
    if gap < max(np.log(10), 1.5 * np.ptp(np.quantile(logs, [0.25, 0.75]))):
        return []
    text = (
        f"row {listed(np.sort(rows[order[: last + 1]]))}: an age of {lives.upper[order[last]]:g} is "
        f"{np.exp(gap):,.0f} times the next longest life, and would decide the fit."
    )
    if gap > np.log(100):
        raise WearlineError(f"{text} Look for a date or a wrong unit there, and correct or remove the row")
    return [f"Check {text}"]
