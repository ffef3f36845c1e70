"""What `wearline train` tells its user."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wearline.core.parts import Component
from wearline.core.words import counted
from wearline.models.bundle import Manifest
from wearline_training.reports.page import Block, Note, Table, number
from wearline_training.sensor.metrics import LAST
from wearline_training.sensor.replaying import replayed
from wearline_training.sensor.train import Trained
from wearline_training.survival.renewal import failures

_MOST_NAMES = 30
_FEW = 10
_MOST_READINGS = 1_000_000  # to replay


def verdict(manifest: Manifest) -> str:
    used = [signal.name for signal in manifest.layout.signals if signal.used]
    attributes = manifest.notes.get("attributes_used", [])
    if manifest.family == "weibull":
        why = "they did not beat age alone on held-out lives"
        if "sensors" not in manifest.metrics:
            why = "no signal tells a failing part from others of its age"
        return (
            f"No gain from the sensors: {why}. The model is an age-only Weibull with scale "
            f"{number(manifest.notes['scale'])} {manifest.layout.unit} and shape {manifest.notes['shape']:.2f}."
        )
    if not used:
        return f"No gain from the sensors. The model uses age and {_listed(attributes)}."
    return f"The sensors beat age alone on held-out lives. The model uses {_listed(used + attributes)}."


def remarks(trained: Trained) -> list[str]:
    count, found = trained.final.manifest.notes["failures"], list(trained.study.remarks)
    if count < _FEW:
        found.append(f"With only {count} failures, the model and these figures are rough.")
    return found


def size(counts: Mapping[str, Any]) -> str:
    return "{readings:,} readings, {lives:,} lives of {machines:,} machines, {failures:,} failures".format(
        **counts
    )


def held_out_table(manifest: Manifest) -> Table:
    unit, near = manifest.layout.unit, number(LAST * manifest.layout.life)
    header = [
        "On held-out lives",
        f"RMSE, {unit}",
        f"In the last {near} {unit}",
        "90% interval covers",
        "Log loss",
    ]
    figures = [
        (name, manifest.metrics[key])
        for name, key in (("Sensor model", "sensors"), ("Age-only Weibull", "age_only"))
        if key in manifest.metrics
    ]
    rows = [
        [name, m["rmse"], m["rmse_near_failure"], _share(m["coverage"]), m["log_loss"]] for name, m in figures
    ]
    if manifest.supported_age:  # the few lives that failed are the short ones, so their errors would mislead
        header = [header[0], "Failures foreseen by the riskiest 1% of readings", "Log loss"]
        rows = [[name, _share(m["top_share"]), m["log_loss"]] for name, m in figures]
    return Table(header, rows, marked=0 if manifest.family == "sensor" else len(rows) - 1)


def _share(share: float | None) -> str:
    return "cannot tell" if share is None else f"{share:.0%}"


def summary(trained: Trained) -> list[Block]:
    manifest = trained.final.manifest
    life = f"The mean life is {number(manifest.mean_life)} {manifest.layout.unit}."
    if manifest.supported_age:
        life = f"Most parts outlive the oldest on record, at {number(manifest.supported_age)} {manifest.layout.unit}."
    found: list[Block] = [f"{size(manifest.notes)}. {life}", held_out_table(manifest), verdict(manifest)]
    alerts, prospect = _prospect(trained)
    return [*([*found, prospect] if alerts else [Note(prospect), *found]), *map(Note, remarks(trained))]


def _prospect(trained: Trained) -> tuple[bool, str]:
    """Whether the model would call for any replacement at the user's costs, and what came of it on held-out lives."""
    study, policy, manifest = trained.study, trained.options.policy, trained.final.manifest
    drawn = np.flatnonzero(study.weight)
    lives, table, weight = [study.lives[k] for k in drawn], study.table.take(drawn), study.weight[drawn]
    components = [Component(candidate.model, policy, manifest.component) for candidate in trained.folds]
    every = 1 + sum(len(life.rows) for life in lives) // _MOST_READINGS
    due = replayed(trained.history, lives, study.fold[drawn], components, every).alerted + policy.lead_time

    costs = (
        f"If a replacement costs {number(policy.planned_cost)} and a failure {number(policy.failure_cost)}"
    )
    if policy.lead_time:
        costs += f", with a lead time of {number(policy.lead_time)} {manifest.layout.unit}"
    if np.isinf(due).all():
        return False, (
            f"{costs}, this model would not have called for a single replacement: running to failure is cheaper. "
            "If those are not your costs, give `planned_cost=` and `failure_cost=`, here and to the worker."
        )
    prevented = table.failed & ~failures(table, due)
    needless = round(float(weight @ (~table.failed & (due <= table.duration))))
    text = (
        f"{costs}, its alerts would have prevented {round(float(weight @ prevented)):,} of the "
        f"{manifest.notes['failures']:,} failures on held-out lives, and needlessly replaced "
        f"{'about ' * (len(drawn) < len(study.lives))}{counted(needless, 'part')} that did not go on to fail."
    )
    if prevented.any():
        early = number(float(np.median((table.duration - due)[prevented])))
        text += (
            f" Parts that would have failed were replaced a median of {early} {manifest.layout.unit} early."
        )
    return True, text


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
