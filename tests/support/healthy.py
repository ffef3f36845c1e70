"""Healthy pumps that stop and start, warm up, and feel the seasons."""

import numpy as np
import pandas as pd

from wearline.core.events import Reading

START = pd.Timestamp("2024-01-01", tz="UTC")
CONDITIONS, RUNNING = ["load"], "load > 5"


def healthy_pumps(machines=6, days=365, step=4, seed=0, stops=True, seasons=8.0):
    """A reading every `step` hours. No signal tells of the weather, which moves the temperature by ± `seasons` °C."""
    random, count = np.random.default_rng(seed), int(days * 24 / step)
    hours = np.arange(count) * step

    def wander(memory, size):
        keep, values = np.exp(-step / memory), random.standard_normal((count, size))
        for row in range(1, count):
            values[row] = keep * values[row - 1] + np.sqrt(1 - keep**2) * values[row]
        return values

    def noise(own, scatter):
        return own * random.standard_normal(machines) + scatter * random.standard_normal((count, machines))

    running = (wander(150, machines) > -0.9) | (not stops)
    heat = running.astype(float)  # follows the starts and stops with a lag of five hours
    for row in range(1, count):
        heat[row] += (heat[row - 1] - heat[row]) * np.exp(-step / 5)
    year = -np.cos(2 * np.pi * hours / 8766)[:, None]
    ambient = (
        15 + seasons * year + 2 * np.sin(2 * np.pi * hours / 24)[:, None] + 0.25 * seasons * wander(96, 1)
    )
    load = np.clip(random.uniform(60, 85, machines) + 8 * wander(24, machines), 30, 110) * running
    signals = {
        "load": load,
        "temperature": ambient + heat * 25 + 0.24 * load + noise(2, 1.0),
        "vibration": 0.05 + running * (1 + 0.015 * load + 0.05 * wander(200, machines) + noise(0.25, 0.15)),
        "current": running * (14 + 0.36 * load + noise(1, 0.45)),
        "pressure": 0.3 + running * (7.7 - 0.024 * load + 0.04 * year + noise(0.12, 0.06)),
    }
    return pd.DataFrame(
        {
            "machine": np.tile([f"pump-{n + 1}" for n in range(machines)], count),
            "time": START + pd.to_timedelta(hours.repeat(machines), unit="h"),
            **{name: values.ravel().round(2) for name, values in signals.items()},
        }
    )


def day(number):
    return START + pd.Timedelta(days=number)


def shifted(readings, signal, by, since, until=1e4, machine="pump-1"):
    """The readings with one machine's signal moved between two days."""
    rows = (readings.machine == machine) & (readings.time >= day(since)) & (readings.time < day(until))
    return readings.assign(**{signal: readings[signal] + by * rows})


def events(*rows):
    """Each row is a machine, a day and an event."""
    return pd.DataFrame([(m, day(d), e) for m, d, e in rows], columns=["machine", "time", "event"])


def said(result):
    """A summary on one line."""
    return " ".join(result.summary.split())


def items(readings):
    return [
        Reading(row.pop("machine"), row.pop("time").timestamp(), np.nan, row)
        for row in readings.to_dict("records")
    ]
