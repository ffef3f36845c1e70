"""Each life through the worker's engine, served by the model that never saw it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Array, Floats, Indices
from wearline.core.fleet import Fleet
from wearline.core.forecast.decide import REPLACE
from wearline.core.forecast.policy import Policy
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.history.replay import CHUNK, of_components, replay
from wearline_training.sensor.train import Trained
from wearline_training.sensor.turns import side_by_side

_BAND = ("remaining_low", "remaining_median", "remaining_high")


@dataclass(frozen=True)
class Replayed:
    alerted: Floats  # (lives,) the age at the `replace` alert, or infinity
    bands: Floats  # (readings, 3) the 5%, 50% and 95% points of remaining life; NaN where not scored


def replayed(history: History, trained: Trained, policy: Policy) -> Replayed:
    batch, study = history.batch, trained.study
    bands = np.full((len(batch), len(_BAND)), np.nan, np.float32)
    urged = np.zeros(len(batch), np.bool_)  # a `replace` alert is open after this reading
    codes = {machine: code for code, machine in enumerate(batch.machines)}
    for fold, candidate in enumerate(trained.folds):
        lives = [life for life, k in zip(study.lives, study.fold, strict=True) if k == fold]
        held = np.zeros(len(batch), np.bool_)
        held[np.concatenate([life.rows for life in lives])] = True
        rows = np.flatnonzero(np.isin(batch.machine, [codes[life.machine] for life in lives]))
        component = Component(candidate.model, policy, candidate.manifest.component)
        for at, forecasts in _forecasts(history, rows, component):
            at, forecasts = at[held[at]], forecasts[held[at]]
            bands[at] = np.column_stack([forecasts[name] for name in _BAND])
            urged[at] = forecasts["action"] == REPLACE
    alerted = [life.age[urged[life.rows]].min(initial=np.inf) for life in study.lives]
    return Replayed(np.array(alerted), bands)


def _forecasts(history: History, rows: Indices, component: Component) -> Iterator[tuple[Indices, Array]]:
    """Readings' places in the history, and the forecast after each."""
    for places, batch in side_by_side(of_components(history.batch, [component.name]), rows):
        for number, outcome in enumerate(replay(Fleet([component], history.attributes), batch)):
            for scored in outcome.scored:
                read = scored.position >= 0
                yield places[number * CHUNK + scored.position[read]], scored.forecasts[read]
