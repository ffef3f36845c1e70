"""Lives through the worker's engine, each served by a model that never saw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Array, Floats, Indices
from wearline.core.fleet import Fleet
from wearline.core.forecast.decide import REPLACE
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.history.lives import Life
from wearline.history.replay import CHUNK, of_components, replay
from wearline_training.sensor.turns import side_by_side

_BAND = ("remaining_low", "remaining_median", "remaining_high")


@dataclass(frozen=True)
class Replayed:
    """The figures are NaN at a reading that was not scored."""

    alerted: Floats  # (lives,) the age at the `replace` alert, or infinity
    bands: Floats  # (readings, 3) the 5%, 50% and 95% points of remaining life
    risk: Floats  # (readings,) the chance of failing within the horizon


def replayed(
    history: History, lives: Sequence[Life], fold: Indices, components: Sequence[Component], every: int = 1
) -> Replayed:
    """Each life has the component of its fold. With `every`, only one in so many of a machine's readings is sent."""
    batch = history.batch
    bands = np.full((len(batch), len(_BAND)), np.nan, np.float32)
    risk = np.full(len(batch), np.nan, np.float32)
    urged = np.zeros(len(batch), np.bool_)  # a `replace` alert is open after this reading
    for number, component in enumerate(components):
        ours = np.zeros(len(batch), np.bool_)
        for place in np.flatnonzero(fold == number).tolist():
            ours[lives[place].rows] = True
        rows = np.flatnonzero(np.isin(batch.machine, batch.machine[ours]))
        rows = rows[np.argsort(batch.machine[rows], kind="stable")][::every]
        for at, forecasts in _forecasts(history, rows, component) if len(rows) else ():
            at, forecasts = at[ours[at]], forecasts[ours[at]]
            bands[at] = np.column_stack([forecasts[name] for name in _BAND])
            risk[at], urged[at] = forecasts["failure_probability"], forecasts["action"] == REPLACE
    alerted = [life.age[urged[life.rows]].min(initial=np.inf) for life in lives]
    return Replayed(np.array(alerted), bands, risk)


def _forecasts(history: History, rows: Indices, component: Component) -> Iterator[tuple[Indices, Array]]:
    """Readings' places in the history, and the forecast after each."""
    for places, batch in side_by_side(of_components(history.batch, [component.name]), rows):
        for number, outcome in enumerate(replay(Fleet([component], history.attributes), batch)):
            for scored in outcome.scored:
                read = scored.position >= 0
                yield places[number * CHUNK + scored.position[read]], scored.forecasts[read]
