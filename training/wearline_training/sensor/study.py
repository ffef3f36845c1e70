"""A history made ready to learn from: its lives, the layout that they call for, and their traces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, Batch
from wearline.core.forecast.policy import Policy
from wearline.core.layout import Layout, Running, unit_seconds
from wearline.core.model import Attribute
from wearline.core.signals.names import without_unit
from wearline.core.state import same_unit
from wearline.core.words import listed
from wearline.files.history import History
from wearline.history.lives import Life, cut_lives, enough_dated
from wearline_training.sensor.pace import warning_time
from wearline_training.sensor.survey import for_brief_symptoms, survey, time_scales
from wearline_training.sensor.traces import Trace, traces_of
from wearline_training.survival.columns import describe
from wearline_training.survival.leaks import refuse_leaks
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import fit_weibull

FEWEST_FAILURES = 3
FOLDS = 5
MOST_CONDITIONS = 8
MOST_SIGNALS = 1000
_BRIEF = 1 / 50  # of a typical life: symptoms that show for less are too brief for the usual time scales
_EVERY = 5  # values: enough for a quantile
_MOST_LIVES = 1500  # that the nets learn from: so many that failed, and as many censored


class TooFewFailures(WearlineError):
    """No survival model can be learnt from this history."""


@dataclass(frozen=True)
class Options:
    unit: str | None = None  # by default that of `previous`, else hours
    conditions: tuple[str, ...] = ()
    component: str = MAIN
    running: Running | None = None
    rollover: float | None = None
    max_gap: float | None = None
    seed: int = 0
    previous: Layout | None = None  # of the model that this one follows
    policy: Policy = field(default_factory=Policy)  # it changes what training reports, and never the model


@dataclass(frozen=True)
class Study:
    layout: Layout
    lives: list[Life]
    table: Lives  # the same, in columns
    weight: Floats  # (lives,) how many each stands for in learning
    traces: list[Trace]  # one for each life that has a weight
    attributes: tuple[Attribute, ...]
    attribute_values: Floats  # (lives, attributes), encoded
    fold: Indices  # (lives,)
    metered: bool
    warning: float  # how long symptoms show before a failure
    brief: bool  # that is a small part of a life
    outlived: bool  # most parts outlive the oldest age on record
    remarks: list[str]  # for the user

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def training_masks(self) -> list[Mask]:
        """The lives that each fold's model learns from, then all of them."""
        return [self.fold != fold for fold in range(self.folds + 1)]

    @property
    def by_risk(self) -> bool:
        """The record cannot price the life that a part has left, so decisions go by its risk over a span."""
        return self.brief or self.outlived


def prepare(history: History, options: Options) -> Study:
    batch = history.batch
    metered = bool((~np.isnan(batch.meter)).any())
    clock = clock_of(batch, options, metered)
    cut = cut_lives(batch, history.attributes, clock, [options.component])
    found = [life for life in cut.lives if len(life.rows) and life.end > life.entry]
    lives = well_dated(found)
    _check_failures(batch, lives, options.component)
    conditions = [column_named(batch, name, "`conditions=`") for name in dict.fromkeys(options.conditions)]
    if len(conditions) > MOST_CONDITIONS or len(batch.signals) > MOST_SIGNALS:
        raise WearlineError(
            f"a model takes at most {MOST_SIGNALS:,} signals, of which {MOST_CONDITIONS} may be conditions"
        )
    columns = _attribute_columns(lives)
    refuse_leaks(batch, lives, columns)
    described = (describe(str(name), column, np.ones(len(lives))) for name, column in columns.items())
    attributes = tuple(attribute for attribute in described if attribute.categories != ())
    attribute_values = np.array(
        [[a.encode(life.attributes.get(a.name)) for a in attributes] for life in lives], np.float32
    )

    table = Lives.watched(lives)
    weibull = fit_weibull(table)
    layout = time_scales(clock, lives, weibull.mean, options.previous)
    layout = survey(batch, lives, layout, conditions)
    remarks = _remarks(batch, layout, conditions, len(found) - len(lives))
    rng = np.random.default_rng(options.seed)
    fold, weight = _folds(lives, rng, remarks), _sample(batch, lives, table, rng)
    drawn = {number: lives[number] for number in np.flatnonzero(weight).tolist()}
    if len(drawn) < len(lives):
        remarks.append(
            f"The signals were learnt from a sample of {len(drawn):,} of the {len(lives):,} lives."
        )
    traces = traces_of(batch, drawn, layout, options.component)
    warning = warning_time(traces, weight[weight > 0].astype(float), layout.life, rng.spawn(1)[0])
    warning = warning or layout.life / 10
    if brief := warning < _BRIEF * layout.life:
        layout = for_brief_symptoms(layout, warning, options.previous)
        traces = traces_of(batch, drawn, layout, options.component)
    if not conditions and _move_together(traces):
        remarks.append(
            "Most signals rise and fall together between readings. If load, speed or the like is the cause, "
            "name those signals with `conditions=`: the forecasts will be sharper."
        )
    return Study(
        layout=layout,
        lives=lives,
        table=table,
        weight=weight,
        traces=traces,
        attributes=attributes,
        attribute_values=attribute_values,
        fold=fold,
        metered=metered,
        warning=warning,
        brief=brief,
        outlived=weibull.life(0.5) > table.oldest,
        remarks=remarks,
    )


def _sample(batch: Batch, lives: Sequence[Life], table: Lives, rng: np.random.Generator) -> Floats:
    """How many lives each stands for in learning, or 0 if it is left out.

    The few parts that showed symptoms and did not fail are all that tells how often an alert would be needless.
    So half of the censored lives drawn are those with the most extreme values, and they stand for themselves.
    """
    certain = np.zeros(len(lives), np.bool_)
    if len(censored := np.flatnonzero(~table.failed)) > _MOST_LIVES and batch.signals:
        values = (batch.values[lives[number].rows] for number in censored.tolist())
        low, high = np.stack([(np.fmin.reduce(x), np.fmax.reduce(x)) for x in values], axis=1)
        with np.errstate(invalid="ignore"):
            extremes = np.nan_to_num(np.hstack((-low, high, high - low)), nan=-np.inf)
        rarity = rankdata(-extremes, method="max", axis=0).min(axis=1)
        certain[censored[np.argsort(rarity, kind="stable")[: _MOST_LIVES // 2]]] = True
    weight = np.ones(len(lives), np.float32)
    weight[~certain] = table.take(~certain).draw(_MOST_LIVES, _MOST_LIVES - int(certain.sum()), rng)
    return weight


def clock_of(batch: Batch, options: Options, metered: bool) -> Layout:
    previous = options.previous
    unit = (options.unit or (previous.unit if previous else "hours")).strip()
    if not unit or len(unit.encode()) > 12 or not unit.isprintable():
        raise WearlineError("`unit=` must be a word of at most 12 letters, such as hours or cycles")
    if not metered and unit_seconds(unit) is None:
        raise WearlineError(
            f"the readings have no meter, so age is elapsed time and cannot be in {unit}: "
            'add a `meter` column, or pass `unit="hours"`'
        )
    running = options.running
    if running:
        running = replace(running, signal=column_named(batch, running.signal, "`running=`"))
    clock = Layout(unit, life=1.0, running=running, rollover=options.rollover, max_gap=options.max_gap)
    if previous and not same_unit(previous, clock):
        raise WearlineError(
            f"the model to follow counts in {previous.unit}, not {unit}: change `unit=`, or pass `afresh=`"
        )
    return clock


def well_dated(lives: Sequence[Life]) -> list[Life]:
    """The lives whose ages can be believed, if enough of them failed to stand for all.

    With no known installation, a clock counts from first sight, and a meter may count earlier parts too.
    """
    if not enough_dated(lives):
        return list(lives)
    oldest = max(life.end for life in lives if not life.assumed)
    return [life for life in lives if not life.assumed or 0 < life.entry < oldest]


def column_named(batch: Batch, name: str, flag: str) -> str:
    for signal in sorted(batch.signals, key=lambda signal: signal != name):
        if without_unit(signal).casefold() == without_unit(name).casefold():
            return signal
    raise WearlineError(
        f"{flag} names {name!r}, but the readings have {listed(batch.signals, 30) or 'no signal'}"
    )


def _check_failures(batch: Batch, lives: Sequence[Life], component: str) -> None:
    count = sum(life.failed for life in lives)
    if count >= FEWEST_FAILURES:
        return
    failures = Counter((e.component or MAIN) for _, e in batch.events if e.kind == "failed")
    ours = sum(n for name, n in failures.items() if name.casefold() == component.casefold())
    advice = "Until there are more, `wearline assume` makes a model from a known or estimated life"
    if others := [name for name in failures if name.casefold() != component.casefold()]:
        advice = (
            f"The failures are those of other components: pass `component=` with one of {listed(others, 10)}"
        )
        if MAIN in others:
            advice += f". A failure that names no component is {MAIN}'s"
    elif ours >= FEWEST_FAILURES:
        advice = (
            f"The events list {ours}: check that both files use the same machine names, times and meters, "
            "and that readings come before each failure"
        )
    raise TooFewFailures(
        f"training needs at least {FEWEST_FAILURES} lives that have readings and end in a `failed` event, "
        f"and found {count}. {advice}"
    )


def _attribute_columns(lives: Sequence[Life]) -> pd.DataFrame:
    """The attributes that differ between lives, as a table of lifetimes has them: numbers, or else text."""
    columns = {}
    for name, column in pd.DataFrame([dict(life.attributes) for life in lives]).items():
        numbers = pd.to_numeric(column, errors="coerce").astype(float)
        text = column.map(str, na_action="ignore").astype(object)
        if column.nunique(dropna=False) > 1 and column.count():
            columns[name] = numbers if numbers.count() == column.count() else text
    return pd.DataFrame(columns)


def _remarks(batch: Batch, layout: Layout, conditions: Sequence[str], undated: int) -> list[str]:
    remarks = []
    if empty := [name for name in batch.signals if name not in layout.names]:
        remarks.append(f"Left out, having no usable value: {', '.join(empty)}.")
    if idle := [name for name in conditions if name in layout.named("sensor")]:
        remarks.append(f"Not treated as conditions, since no sensor follows them: {', '.join(idle)}.")
    if undated:
        remarks.append(f"Lives left out because no event or meter says when they began: {undated}.")
    return remarks


def _move_together(traces: Sequence[Trace]) -> bool:
    steps = np.concatenate(
        [np.diff(trace.values[: 1 + len(trace.age) // 2], axis=0) for trace in traces[:100]]
    )
    steps = np.nan_to_num(steps).astype(float)
    steps = steps[:, np.count_nonzero(steps, axis=0) > len(steps) / 2]  # counters that rest do not count
    if steps.shape[1] < 3:
        return False
    steps /= np.linalg.norm(steps, axis=0)
    return bool(np.median(np.sort(np.abs(steps.T @ steps))[:, -2]) > 0.7)


def _folds(lives: Sequence[Life], rng: np.random.Generator, remarks: list[str]) -> Indices:
    """Whole machines, dealt so that each fold has its share of the failures."""
    failed = np.array([life.failed for life in lives])
    group = np.unique([life.machine for life in lives], return_inverse=True)[1]
    if len(np.unique(group[failed])) < FEWEST_FAILURES:
        group = np.arange(len(lives))
        remarks.append("Too few machines failed to hold whole machines out, so single lives were held out.")
    failures = np.bincount(group, failed)
    order = rng.permutation(len(failures))
    order = order[np.argsort(-failures[order], kind="stable")]
    fold = np.empty(len(order), np.intp)
    fold[order] = np.arange(len(order)) % min(FOLDS, int(np.count_nonzero(failures)))
    return fold[group]


def usual_ranges(study: Study, sensors: Sequence[str], lives: Mask) -> dict[str, tuple[float, float]]:
    """Where 95% of each sensor's values lie, less its reference, in these lives while no failure is near."""
    values, weights = [], []
    for trace in study.traces:
        if lives[trace.life]:
            healthy = trace.age <= max(trace.end - 2 * study.warning, trace.end / 2, trace.age[0])
            values.append(trace.values[healthy if trace.failed else slice(None)][::_EVERY])
            weights.append(np.full(len(values[-1]), study.weight[trace.life]))
    table, weight, ranges = np.concatenate(values), np.concatenate(weights), {}
    for name, column in zip(study.layout.named("sensor"), table.T, strict=False):
        if name in sensors and (known := ~np.isnan(column)).any():
            low, high = np.quantile(
                column[known], [0.025, 0.975], weights=weight[known], method="inverted_cdf"
            )
            ranges[name] = float(low), float(high)
    return ranges
