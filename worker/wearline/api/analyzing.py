"""`wearline.analyze`."""

import shlex
from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any, Unpack

import pandas as pd

from wearline.api.extras import naming_extras
from wearline.api.keywords import (
    Costs,
    Files,
    Names,
    Table,
    check_keywords,
    names,
    settings_of,
    source,
)
from wearline.api.life_tables import LifeTable, read_lives, read_table, unit_in
from wearline.api.report import Report
from wearline.core.errors import WearlineError
from wearline.core.forecast.figures import RISK_GROUPS
from wearline.files.cells import key


class AnalyzeKeywords(Files, Costs, LifeTable, total=False):
    unit: str | None  # of age, for labels; by default from the duration column's name
    component: str | None  # only this component's lives, if the table has several
    by: Names  # compare these columns' groups
    at: Names  # find the best age for such parts, each as "provider=Acme,load=80"
    compare: bool  # score every family on held-out lives
    family: Names  # compare only these
    test: "Table | None"  # compare on this table's lives instead of by cross-validation
    seed: int


@naming_extras()
def analyze(lifetimes: "Table", **keywords: Unpack[AnalyzeKeywords]) -> Report:
    """Study a table with one row a life, and find the best age to replace."""
    from wearline_training.lifetimes.families import FAMILIES, family_named
    from wearline_training.reports.analysis import record, sections, study
    from wearline_training.reports.page import render
    from wearline_training.reports.text import as_text
    from wearline_training.survival.columns import encode

    check_keywords(keywords, AnalyzeKeywords)
    for name in ("min_remaining", "max_failure_probability", "max_hazard"):
        if keywords.get(name) is not None:
            raise WearlineError(f"`{name}=` sets off alerts; the analysis goes by cost alone")
    families = [family_named(name) for name in names(keywords.get("family"))]
    for family in families:
        if why := family.missing():
            raise WearlineError(f"the family {family.name} cannot be fitted: {why}")
    settings, by = settings_of(keywords), names(keywords.get("by"))
    if (mode := keywords.get("mode")) and key(mode) in map(key, by):
        raise WearlineError(
            f"{mode!r} is only known once a part has failed, so it goes in `mode=` and not in `by=`"
        )
    policy = settings.policy.resolve()
    table, screened, fitting = read_lives(lifetimes, settings.files, {**keywords, "by": by})
    test = None
    if (held_out := keywords.get("test")) is not None:
        test = encode(
            read_table(source(held_out, "test"), settings.files, keywords), screened.lives.attributes
        )
    duration = keywords.get("duration") or ""
    request = study.Request(
        policy=policy,
        options=fitting,
        by=by,
        at=names(keywords.get("at")),
        compare=bool(keywords.get("compare") or families or test is not None),
        families=[name for name, family in FAMILIES.items() if family in families],
        test=test,
        source=source(lifetimes, "lifetimes").name,
        duration=duration or "age",
        unit=keywords.get("unit") or unit_in(duration) or "",
        kept=names(keywords.get("keep")),
        training=partial(_training_call, lifetimes, keywords),
    )
    found = study.analyze(screened, table.attributes, request)
    figures = record.record_of(found)
    groups = [RISK_GROUPS[code] for code in found.risk.group]
    scores = pd.DataFrame({"row": table.rows, "risk_score": found.risk.scores.round(6), "risk_group": groups})
    summary = as_text(sections.summary(found, figures))
    return Report(summary, figures, lambda: render(sections.page(found, figures)), scores)


def _training_call(lifetimes: "Table", keywords: Mapping[str, Any], family: str) -> str:
    """What trains this family on the table as it was read: a command for a file, and Python for a DataFrame."""
    from wearline_training.lifetimes.families import FAMILIES

    unusable = {"shape", "strata", "robust"} - set(FAMILIES[family].options)
    shared = [*LifeTable.__annotations__, "unit", "component", *Files.__annotations__]
    given = {
        name: fspath(value) if isinstance(value, PathLike) else value
        for name in shared
        if name not in {*unusable, "machines", "left_out"}
        and isinstance(value := keywords.get(name), str | PathLike | float | int | tuple | list | dict)
        and value
    }
    given["family"] = family
    if isinstance(lifetimes, pd.DataFrame):
        return f"wearline.train(lifetimes=lives, {', '.join(f'{name}={value!r}' for name, value in given.items())})"
    words = ["wearline", "train", "--lifetimes", fspath(lifetimes)]
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{ours}={theirs}" for ours, theirs in value.items()]
        for one in value if isinstance(value, tuple | list) else [value]:
            words += [flag] if one is True else [flag, str(one)]
    return shlex.join([*words, "--out", "model"])
