"""Simulated histories of other equipment than turbofans, for training's tests and benchmarks.

Each kind takes a random generator and gives one life: its ages, its signals by name, and the age at failure.
"""

import numpy as np
import pandas as pd

from wearline.core.events import Batch, Event
from wearline.core.fleet import Fleet
from wearline.core.forecast.policy import Policy
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.history.replay import replay


def bearing(rng):
    """Lives differ tenfold. Nothing shows until a spall, after which vibration grows exponentially."""
    life = 900 * np.exp(0.7 * rng.normal())
    age = np.arange(2.0, life, 2.0)
    onset = life * (1 - rng.uniform(0.05, 0.4))
    damage = np.clip((age - onset) / (life - onset), 0, 1)
    wander = np.exp(0.01 * rng.normal(size=len(age)).cumsum())
    level = np.exp(0.25 * rng.normal()) * wander * (1 + 0.3 * np.exp(-age / 40))
    rms = level * np.exp(rng.uniform(1.5, 2.5) * damage ** rng.uniform(1.5, 4))
    signals = {
        "rms": rms * rng.lognormal(0, 0.06, len(age)),
        "peak": 4 * rms * (1 + 0.5 * (damage > 0)) * rng.lognormal(0, 0.25, len(age)),
        "kurtosis": 3 + rng.exponential(0.2 + rng.uniform(0, 8) * damage * (1.1 - damage)),
        "temperature": 50 + 5 * rng.normal() + 10 * damage**3 + rng.normal(0, 0.2, len(age)).cumsum(),
    }
    return age, signals, life


def battery(rng):
    """Capacity fades, with a knee and some recovery after each rest, until it crosses a fixed limit."""
    age = np.arange(1.0, 3000)
    pace, knee = np.exp(0.3 * rng.normal()), 700 * np.exp(0.25 * rng.normal())
    fade = 1.2e-4 * pace * age + 0.05 * np.exp(np.minimum((age * pace**0.5 - knee) / 120, 9))
    rests = np.convolve(rng.random(len(age)) < 0.02, 0.012 * 0.85 ** np.arange(30))[: len(age)]
    capacity = 1.1 + 0.015 * rng.normal() - fade + rests + rng.normal(0, 0.001, len(age))
    count = int(np.argmax(capacity < 0.88)) + 1
    signals = {
        "capacity": capacity,
        "resistance": 16 + rng.normal() + rng.uniform(8, 14) * fade + rng.normal(0, 0.1, len(age)),
        "temperature": 32 + 2 * np.log(pace) + rng.normal(0, 0.5) + rng.normal(0, 0.5, len(age)),
    }
    return age[:count], {name: values[:count] for name, values in signals.items()}, float(count)


def cutter(rng):
    """Some twenty readings a life. The feed sets both the pace of wear and the level of each signal."""
    feed = rng.choice([0.25, 0.5])
    age = rng.uniform(1, 4, 200).cumsum()
    wear = rng.gamma(4, np.diff(age, prepend=0) * feed / 80 * np.exp(0.2 * rng.normal())).cumsum()
    count = max(int(np.argmax(wear > 1)), 2)
    signals = {
        "current": (3 + 6 * feed) * (1 + 0.5 * wear) * rng.lognormal(0.05 * rng.normal(), 0.03, len(age)),
        "acoustic": 1 + 0.4 * wear + rng.normal(0.1 * rng.normal(), 0.1, len(age)),
        "vibration": rng.normal(1 + feed, 0.2, len(age)),
        "feed": np.full(len(age), feed),
    }
    return age[:count], {name: values[:count] for name, values in signals.items()}, age[count]


def sudden(rng):
    """Wear shows clearly, but four lives in ten end earlier, by chance and without any sign."""
    worn = max(1000 * rng.weibull(5), 50)
    life = max(min(worn, rng.exponential(1800)), 20)
    age = np.arange(5.0, life, 5.0)
    symptom = np.expm1(4 * age / worn) / np.expm1(4)
    signals = {
        name: rng.normal(size * symptom + 5 + 0.3 * rng.normal(), 0.2) for name, size in (("a", 4), ("b", -2))
    }
    return age, signals, life


def noise(rng):
    """Weibull lives, and signals that know nothing about them."""
    life = max(200 * rng.weibull(3), 5)
    age = np.arange(2.0, life, 2.0)
    return age, {name: rng.normal(10, 1, len(age)) for name in ("a", "b", "c")}, life


def _glimpse(rng, shape, scale, step):
    """Two hundred readings from an age anywhere in the first 30,000 hours, and the age at which the part fails."""
    entry = step * np.ceil(rng.uniform(0, 30_000) / step)
    life = scale * ((entry / scale) ** shape + rng.exponential()) ** (1 / shape)
    age = entry + step * np.arange(200)
    return age[age <= life], life, life if life <= age[-1] else None


def error_counts(rng):
    """Few parts fail. Counters rest at 0, and most failures follow a burst of errors. So do some recoveries."""
    age, life, end = _glimpse(rng, 1.2, 110_000, 24.0)
    onset, stop = np.inf, np.inf
    if rng.random() < 0.7:
        onset = life - 200 * rng.lognormal(0, 1)
    if rng.random() < 0.06:
        onset = min(onset, harmless := rng.uniform(age[0] - 4000, age[0] + 4800))
        stop = harmless + rng.exponential(60) if onset == harmless else stop
    signals = {
        "starts": np.floor(age / 900) + rng.poisson(3),
        "timeouts": rng.poisson(0.002, len(age)).cumsum(),
    }
    for name in ("retries", "bad_blocks"):
        size = rng.lognormal(0, 1.5) * (rng.random() < 0.75)
        bursts = (rng.random(len(age)) < 0.4) * np.ceil(size * rng.pareto(1.5, len(age)))
        before = np.ceil(3 * size) * (onset < age[0])
        signals[name] = before + (bursts * ((onset <= age) & (age <= stop + 24))).cumsum()
    return age, signals, end


def hot_spot(rng):
    """Few parts fail. A noisy temperature, whose level differs by part, climbs in the last days of most that do."""
    age, life, end = _glimpse(rng, 2.0, 70_000, 24.0)
    lasts = 300 * rng.lognormal(0, 0.5)
    damage = np.clip(1 - (life - age) / lasts, 0, 1) * (rng.random() < 0.8)
    warm_spell = rng.uniform(0, 6) * np.exp(-(((age - age[0] - rng.uniform(0, 50_000)) / 200) ** 2))
    signals = {
        "temperature": rng.normal(60 + 3 * rng.normal() + rng.uniform(8, 20) * damage + warm_spell, 1),
        "vibration": rng.lognormal(0.2 * rng.normal() + damage**2, 0.15),
        "humidity": rng.normal(50, 10, len(age)),
    }
    return age, signals, end


def changes_only(life):
    """The life as a historian keeps it: the first and last readings, and those at which a value changed."""
    age, signals, end = life
    kept = np.r_[True, (np.diff(list(signals.values())) != 0).any(axis=0)]
    kept[-1] = True
    return age[kept], {name: values[kept] for name, values in signals.items()}, end


def simulate(kind, count, seed=0):
    rng = np.random.default_rng(seed)
    return [kind(rng) for _ in range(count)]


def history_of(lives, attributes=None):
    """Machine m<k> has life k. A life whose age at failure is None is still running."""
    names, signals = [f"m{k}" for k in range(len(lives))], tuple(lives[0][1])
    meter = np.concatenate([age for age, _, _ in lives])
    values = np.concatenate(
        [np.reshape([s[name] for name in signals], (len(signals), len(a))).T for a, s, _ in lives]
    )
    order = np.argsort(meter, kind="stable")
    batch = Batch(
        machines=names,
        machine=np.repeat(np.arange(len(lives)), [len(age) for age, _, _ in lives])[order],
        time=np.full(len(meter), np.nan),
        meter=meter[order],
        signals=signals,
        values=values[order].astype(np.float32),
        steady=np.zeros(len(meter), bool),
        events=[
            (len(meter), Event(name, "failed", meter=float(end)))
            for name, (_, _, end) in zip(names, lives, strict=True)
            if end is not None
        ],
    )
    return History(batch, attributes or {})


def write_files(folder, lives):
    """The lives as CSV files, and the flags that name them."""
    readings = [pd.DataFrame({"machine": f"m{k}", "meter": a, **s}) for k, (a, s, _) in enumerate(lives)]
    events = [
        {"machine": f"m{k}", "meter": end, "event": "failed"} for k, (_, _, end) in enumerate(lives) if end
    ]
    pd.concat(readings).to_csv(folder / "readings.csv", index=False)
    pd.DataFrame(events).to_csv(folder / "events.csv", index=False)
    return ["--readings", str(folder / "readings.csv"), "--events", str(folder / "events.csv")]


def lives_of(history):
    """By machine, for a history in which each machine has one life and a meter."""
    batch = history.batch
    ends = {event.machine: event.meter for _, event in batch.events if event.kind == "failed"}
    return {
        name: (batch.meter[rows], dict(zip(batch.signals, batch.values[rows].T, strict=True)), ends.get(name))
        for code, name in enumerate(batch.machines)
        for rows in [batch.machine == code]
    }


def replayed(model, lives, attributes=None, **policy):
    """The engine's outcomes over these lives, up to their last readings."""
    history = history_of([(age, signals, None) for age, signals, _ in lives])
    return list(replay(Fleet([Component(model, Policy(**policy))], attributes), history.batch))


def last_forecasts(model, lives, attributes=None, **policy):
    last = {
        machine: forecast
        for outcome in replayed(model, lives, attributes, **policy)
        for scored in outcome.scored
        for machine, forecast in zip(scored.machines, scored.forecasts, strict=True)
    }
    return np.array([last[f"m{k}"] for k in range(len(lives))])


def resampled(life, times):
    """The same life, read so many times as often: straight lines between its readings."""
    age, signals, end = life
    often = np.interp(np.arange((len(age) - 1) * times + 1) / times, np.arange(len(age)), age)
    return often, {name: np.interp(often, age, values) for name, values in signals.items()}, end


def cut(life, start=-np.inf, stop=np.inf):
    """The life as seen from one age to another."""
    age, signals, end = life
    seen = (age >= start) & (age <= stop)
    return (
        age[seen],
        {name: values[seen] for name, values in signals.items()},
        end if end and end <= stop else None,
    )


def censored(lives, share, seed=0):
    """A share of the lives, each cut short at a random age."""
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(lives)) < share * len(lives)
    return [
        cut(life, stop=rng.uniform(life[0][1], life[0][-1])) if short else life
        for life, short in zip(lives, chosen, strict=True)
    ]


def in_service(lives, seed=0):
    """The lives that reach an age drawn without regard to them, cut there, and what each then had left."""
    ages = np.random.default_rng(seed).uniform(0, np.quantile([end for _, _, end in lives], 0.9), len(lives))
    alive = [(life, age) for life, age in zip(lives, ages, strict=True) if life[0][0] <= age < life[2]]
    seen = [cut(life, stop=age) for life, age in alive]
    return seen, np.array([life[2] - part[0][-1] for (life, _), part in zip(alive, seen, strict=True)])
