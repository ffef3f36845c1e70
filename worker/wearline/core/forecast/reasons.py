"""Why a forecast is what it is: rescore with one sensor's drift undone at a time."""

from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.curves import Survival
from wearline.core.model import Inputs, Model

_MOST = 3
_TRIALS = 1024  # in one call of the model, whose memory grows with its batch and is never given back


def reasons(model: Model, inputs: Inputs, level: Floats | None = None) -> list[list[dict[str, Any]]]:
    """For each part, the signals whose drift shortens its life most.

    `drift` is the recent average less the early-life baseline, in the signal's own unit and at equal
    operating conditions. `life_lost` is how much longer the median life would be without it.
    """
    sensors = [signal for signal in model.layout.signals if signal.role == "sensor"]
    used = [channel for channel, signal in enumerate(sensors) if signal.used]
    count = len(inputs.age)
    if not used or not count:
        return [[] for _ in range(count)]
    if count > (most := max(_TRIALS // (1 + len(used)), 1)):
        pieces = np.split(np.arange(count), range(most, count, most))
        return [one for rows in pieces for one in reasons(model, inputs.take(rows))]
    trials = inputs.take(np.arange(count).repeat(1 + len(used)))
    averages = trials.averages.reshape(count, 1 + len(used), *inputs.averages.shape[1:])
    for trial, channel in enumerate(used, 1):
        averages[:, trial, 1:, channel] = inputs.averages[:, :1, channel]
    with np.errstate(all="ignore"):
        medians = Survival.of(model.predict(trials)).quantile(0.5).reshape(count, -1)
    lost = medians[:, 1:] - medians[:, :1]
    drift = inputs.averages[:, min(2, inputs.averages.shape[1] - 1), used] - inputs.averages[:, 0, used]
    return [
        [
            {
                "signal": sensors[used[k]].name,
                "drift": float(f"{drift[part, k]:.4g}"),
                "life_lost": float(f"{lost[part, k]:.4g}"),
            }
            for k in np.argsort(-lost[part], kind="stable")[:_MOST]
            if 0 < lost[part, k] < np.inf and np.isfinite(drift[part, k])
        ]
        for part in range(count)
    ]
