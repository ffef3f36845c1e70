"""The bundle that has normal behaviour alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wearline.core.errors import WearlineError
from wearline.files.history import History
from wearline.history.lives import Life
from wearline.models.bundle import NO_CURVE, Bundle, Manifest, make_bundle
from wearline_training.export.graph import trace
from wearline_training.export.lifetimes import check_names
from wearline_training.normal.learning import learn
from wearline_training.normal.series import observe
from wearline_training.normal.summary import ignored, left_out, size_in_words, summary
from wearline_training.reports.page import Block, Note
from wearline_training.sensor.study import Options


class NothingToWatch(WearlineError):
    """No signal of the history has a normal level."""


def train(history: History, options: Options) -> tuple[Bundle, list[Block]]:
    """A bundle that gives `changed` alerts, and no remaining life."""
    check_names(options.unit or "hours", options.component)
    layout, lives = observe(history, options)
    previous = options.previous
    if previous and previous.scales:
        layout = replace(layout, baseline=previous.baseline, scales=previous.scales)
    else:
        layout = replace(layout, baseline=layout.life)  # only the mean conditions are needed of the averages
    learnt = learn(history.batch, lives, layout, layout.named("sensor"), options)
    if not learnt.layout.watched:
        problem = "Nor is there a signal whose normal behaviour can be learnt."
        raise NothingToWatch(" ".join([problem, *left_out(learnt)]))
    watched = {*learnt.layout.watched, *layout.named("condition")}
    signals = tuple(replace(signal, used=signal.name in watched) for signal in learnt.layout.signals)
    learnt = replace(learnt, layout=replace(learnt.layout, signals=signals))

    manifest = Manifest(
        family=NO_CURVE,
        component=options.component,
        layout=layout,
        mean_life=layout.life,
        notes=size_of(lives),
    )
    # A bundle has a graph, even with no curve.
    graph = trace(lambda age: {"age_now": age + 0}, {"age": np.zeros(1)})
    opening = (
        f"{size_in_words(manifest.notes)}. The model has each signal's normal behaviour, for `changed` alerts, "
        "and no remaining life."
    )
    blocks = [opening, *summary(learnt), *map(Note, ignored(history.batch, layout, options))]
    return make_bundle(learnt.added_to(manifest), graph, None), blocks


def size_of(lives: Sequence[Life]) -> dict[str, Any]:
    return {
        "machines": len({life.machine for life in lives}),
        "lives": len(lives),
        "failures": sum(life.failed for life in lives),
        "readings": sum(len(life.rows) for life in lives),
    }
