"""The figures in docs/measurements.md for normal behaviour: python -m tests.benchmarks.normal [PART ...]

Each part trains and replays through the Python API, with the defaults. The public data is found through WEARLINE_DATA.
"""

import logging
import sys
from collections import Counter

import numpy as np
import pandas as pd

import wearline
from tests.support import healthy
from tests.support.servers import data_folder

OTHER_ALERTS = Counter()  # by kind, so that none can hide behind `changed`
HOUR = pd.Timedelta(hours=1)
TURBINE_CONDITIONS = ["Grd_Prod_Pwr_Avg", "Gen_RPM_Avg", "Amb_WindSpeed_Avg", "Amb_Temp_Avg"]


def cases(model, readings, clock="time"):
    """Each `changed` alert's machine, summary, and the time or age at which it opened and closed."""
    alerts = wearline.replay(model, readings).alerts
    OTHER_ALERTS.update(alerts.kind[(alerts.kind != "changed") & (alerts.status == "firing")])
    alerts = alerts[alerts.kind == "changed"]
    firing, resolved = (alerts[alerts.status == status].set_index("id") for status in ("firing", "resolved"))
    return firing[["machine", "summary", "reasons"]].assign(
        opened=firing[clock], closed=resolved[clock].reindex(firing.index)
    )


def in_alarm(found, readings):
    alarm = pd.Series(False, readings.index)
    for case in found.itertuples():
        alarm |= (
            (readings.machine == case.machine)
            & (readings.time >= case.opened)
            & ~(readings.time >= case.closed)
        )
    return alarm


def _timed(path):
    table = pd.read_csv(path)
    return table.assign(time=pd.to_datetime(table.time, utc=True))


def skab():
    table = _timed(data_folder("rigs") / "skab.csv.gz").query("machine != 'anomaly-free'")
    alarms, labels = [], []
    for _, experiment in table.groupby("machine"):
        readings = experiment.drop(columns="anomaly")
        found = cases(wearline.train(readings[:400]), readings)
        alarms += list(in_alarm(found, readings)[400:])
        labels += list(experiment.anomaly[400:] > 0)
    alarm, label = np.array(alarms), np.array(labels)
    f1 = 2 * (alarm & label).sum() / (alarm.sum() + label.sum())
    return f"F1 {f1:.3f}, with {alarm[~label].mean():.1%} of healthy rows in alarm"


def turbofans():
    settings = ["altitude", "mach", "throttle"]
    names = ["machine", "meter", *settings, *(f"s{n}" for n in range(1, 22))]
    lives = []
    for number in range(1, 5):
        path = data_folder("cmapss") / f"train_FD00{number}.txt.gz"
        readings = pd.read_csv(path, sep=r"\s+", names=names).astype({"machine": str})
        model = wearline.train(readings[readings.meter <= 30], unit="cycles", conditions=settings)
        first = cases(model, readings, "age").groupby("machine").opened.min()
        lives.append(pd.DataFrame({"end": readings.groupby("machine").meter.max(), "first": first}))
    end, first = pd.concat(lives).T.to_numpy(float)
    return (
        f"{(first < end).sum()} of {len(end)} warned of, a median of {np.nanmedian(end - first):.0f} cycles ahead; "
        f"{(first < end / 2).mean():.1%} in the first half of life"
    )


def ims():
    failed, leads, early, others = ("t1b3", "t1b4", "t2b1", "t3b3"), {}, [], 0
    for name, readings in _timed(data_folder("rigs") / "ims.csv.gz").groupby("machine"):
        found = cases(wearline.train(readings[:144], running="rms > 0.01"), readings)
        start, end = readings.time.min(), readings.time.max()
        early += [name] * bool((found.opened < start + (end - start) / 2).any())
        if name in failed:  # by the case that was still open at the end
            leads[name] = [round((end - opened) / HOUR) for opened in found.opened[found.closed.isna()]]
        else:
            others += len(found)
    return (
        f"hours ahead {leads}; alerts in the first half of life on {early}; {others} on the 8 other bearings"
    )


def turbines():
    table = _timed(data_folder("turbines") / "readings.csv.gz")
    later = table[table.time.dt.year == 2017]
    model = wearline.train(table[table.time.dt.year == 2016], conditions=TURBINE_CONDITIONS)
    failure, lines = pd.Timestamp("2017-08-20 06:08Z"), []
    for name, readings in (("2017 alone", later), ("2017 after 2016", table)):
        found = cases(model, readings)
        t07 = found[(found.machine == "T07") & (found.opened < failure) & ~(found.closed < failure)]
        warning = [
            f"{(failure - case.opened) / HOUR / 24:.1f} days ahead ({case.summary})"
            for case in t07.itertuples()
        ]
        lines.append(
            f"{name}: {(found.opened.dt.year == 2017).sum() / 4:.2f} alerts a turbine-year, "
            f"{in_alarm(found, later).mean():.1%} of the time in alarm; T07 {', '.join(warning) or 'missed'}"
        )
    return "\n    ".join(lines)


def pumps():
    lines = []
    for days in (365, 180, 60):
        model = wearline.train(healthy.healthy_pumps(10, days, seed=1), conditions=["load"])
        alerts = len(cases(model, healthy.healthy_pumps(20, 730, seed=2)))
        lines.append(f"learnt on {days} days: {alerts / 40:.2f} alerts a machine-year")
    return "\n    ".join(lines)


def time_to_limit(readings, signal, level, learnt_until):
    """Forecasts from the end of the learning to each crossing, beside the true remaining life."""
    model = wearline.train(
        readings[readings.meter <= learnt_until], fails_at=f"{signal} > {level}", unit="cycles"
    )
    crossings = {
        str(name): np.interp(level, np.maximum.accumulate(path[signal]), path.meter)
        for name, path in readings.groupby("machine")
        if path[signal].max() > level
    }
    forecasts = wearline.replay(model, readings).forecasts
    forecasts = forecasts.assign(truth=forecasts.machine.map(crossings) - forecasts.age)
    return forecasts[(forecasts.age >= learnt_until) & (forecasts.truth > 0)]


def _scored(name, signal, level, learnt_until):
    forecasts = time_to_limit(pd.read_csv(data_folder("degradation") / name), signal, level, learnt_until)
    return "; ".join(
        f"{when}: remaining_low holds for {(part.remaining_low <= part.truth).sum()} of {len(part)}, "
        f"remaining_high for {(part.remaining_high >= part.truth).sum()}, "
        f"median error {(part.remaining_median / part.truth - 1).abs().median():.1%}"
        for when, part in (("at once", forecasts[forecasts.age == learnt_until]), ("from then on", forecasts))
    )


def lasers():
    return f"{_scored('lasers.csv', 'increase', 6, 1000)}\n    at 10%, {_scored('lasers.csv', 'increase', 10, 2000)}"


def cracks():
    return "\n    ".join(f"until {age}, {_scored('cracks.csv', 'inches', 1.6, age)}" for age in (80, 60, 40))


PARTS = {part.__name__: part for part in (skab, turbofans, ims, turbines, pumps, lasers, cracks)}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or PARTS:
        OTHER_ALERTS.clear()
        print(f"{part}: {PARTS[part]()}")
        print(
            "".join(f"    and {count} `{kind}` alerts\n" for kind, count in OTHER_ALERTS.items()),
            end="",
            flush=True,
        )
