"""Failing pumps behind a faulty stream: does any look fine when it fails?

python -m tests.benchmarks.stream_faults [--model DIR] [--machines N] [--seed N] [--pairs]

Each pump runs from new to its first failure. Its messages are spoilt, decoded and scored as by a live worker.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, count
from pathlib import Path

import msgspec
import numpy as np

from wearline.core.engine import Engine
from wearline.core.events import Batch, Event
from wearline.core.fleet import Fleet
from wearline.core.parts import Component
from wearline.delivery.wording import summary
from wearline.formats import wearline
from wearline.formats.decoded import FUTURE, MAX_MESSAGE, Decoded
from wearline.formats.items import Receipt
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import END, STEP, Pumps

ONSET = 30  # the step at which a fault begins, unless it is there from the start
SET_POINT = "load at its set point"
_AT_ONCE = 8  # cases in one fleet
_YEAR_2000 = 946684800.0


def _values(**changes):
    def spoil(message, step):
        values = message["values"]
        message["values"] = values | {name: change(values[name], step) for name, change in changes.items()}

    return spoil


def _field(name, change):
    """`change` takes the message and the step. None leaves the field out."""

    def spoil(message, step):
        if (value := change(message, step)) is None:
            message.pop(name, None)
        else:
            message[name] = value

    return spoil


def _untimed(change):
    def spoil(message, step):
        message.pop("time", None)
        if "meter" in message and step >= ONSET:
            message["meter"] = change(message["meter"], step)

    return spoil


def _later(spoil):
    return lambda message, step: step >= ONSET and spoil(message, step)


def _scaled(name, change):
    return _field(name, lambda message, step: change(message[name]) if name in message else None)


def _text(value, step):
    return str(value).replace(".", ",")


# In the order in which they are applied. The first group leaves the sensors sound.
METER_FAULTS = {
    "meter sticks": _later(_field("meter", lambda message, step: ONSET * STEP)),
    "meter stops being sent": _later(_field("meter", lambda message, step: None)),
    "meter comes once a week": _field("meter", lambda m, step: None if step % 21 else m.get("meter")),
    "meter restarts, no time": _untimed(lambda meter, step: max(meter - ONSET * STEP, 0)),
    "meter glitches to 65535, no time": _untimed(lambda meter, step: 65535 if step == ONSET else meter),
    "meter sticks, no time": _untimed(lambda meter, step: ONSET * STEP),
    "meter in minutes": _scaled("meter", lambda meter: 60 * meter),
}
OTHER_FAULTS = {
    "vibration in inches a second": _values(vibration=lambda value, step: value / 25.4),
    "temperature in °F": _values(temperature=lambda value, step: 1.8 * value + 32),
    "load as a fraction": _values(load=lambda value, step: value / 100),
    SET_POINT: lambda message, step: None,  # see `PartlySteadyPumps`
    "vibration 15 at every second reading": _later(_values(vibration=lambda v, step: 15 if step % 2 else v)),
    "vibration 15, six on and six off": _later(_values(vibration=lambda v, step: 15 if step // 6 % 2 else v)),
    "vibration 200": _later(_values(vibration=lambda value, step: 200 + step % 3)),
    "vibration pinned at 25": _later(_values(vibration=lambda value, step: 25.0)),
    "values such as 2,5": _values(vibration=_text, temperature=_text, current=_text, flow=_text),
    "names in another case": _scaled("values", lambda values: {k.title(): v for k, v in values.items()}),
    "other names": _scaled("values", lambda values: {k[:3]: v for k, v in values.items()}),
    "no values": _later(_field("values", lambda message, step: {})),
    "signals outside values": lambda message, step: message.update(message.pop("values")),
    "clock an hour ahead": _scaled("time", lambda time: time + 3600),
    "clock falls back to 2000": _later(_scaled("time", lambda time: time - END + _YEAR_2000)),
    "timestamp for time": lambda m, step: "time" in m and m.update(timestamp=m.pop("time")),
}
FAULTS = METER_FAULTS | OTHER_FAULTS


class PartlySteadyPumps(Pumps):
    """The load of those in `steady` never leaves its set point."""

    steady = False

    def _run(self, load, midway):
        return super()._run(np.where(self.steady, 0.75, load), midway)

    def _measure(self, load):
        return super()._measure(np.where(self.steady, 0.75, load))


@dataclass
class Result:
    machines: int = 0
    alerted: int = 0  # failures with any alert open
    replace: int = 0  # with `replace`
    meter_named: int = 0  # with `replace`, or an alert that names the meter
    premature: int = 0  # `replace` alerts before half of the life was used
    summaries: list = field(default_factory=list)  # of the alerts that were open at the failures

    def add_failure(self, alerts):
        self.machines += 1
        self.alerted += bool(alerts)
        self.replace += any(alert.kind == "replace" for alert in alerts)
        self.meter_named += any(alert.kind == "replace" or "meter" in alert.faults for alert in alerts)
        self.summaries += map(summary, alerts)


def run(model, cases, machines=200, seed=2027):
    """A case is a tuple of faults. Each gets so many pumps of one fleet, and a result."""
    pumps = PartlySteadyPumps(machines * len(cases), seed, planned=0)
    case_of = {name: cases[number // machines] for number, name in enumerate(pumps.names)}
    pumps.steady = np.array([SET_POINT in case for case in case_of.values()])
    spoilers = {case: [spoil for name, spoil in FAULTS.items() if name in case] for case in cases}
    engine, results = Engine(Fleet([Component(model)])), {case: Result() for case in cases}
    alive, is_open = {name: number for number, name in enumerate(pumps.names)}, defaultdict(dict)
    for step in count():
        now = END + step * STEP * 3600
        batch = pumps.step(now)
        failed = [e.machine for _, e in batch.events if e.kind == "failed" and e.machine in alive]
        for name in failed:
            del alive[name]
            results[case_of[name]].add_failure(is_open[name].values())
        if not alive:
            return results
        messages = _messages(batch, alive)
        for message in messages:
            for spoil in spoilers[case_of[message["machine"]]]:
                spoil(message, step)
        for alert in _score(engine, messages, [Event(name, "retired", now) for name in failed], now):
            is_open[alert.machine].pop(alert.kind, None)
            if alert.status == "firing" and alert.machine in alive:
                is_open[alert.machine][alert.kind] = alert
                early = alert.kind == "replace" and pumps.damage[alive[alert.machine]] < 0.5
                results[case_of[alert.machine]].premature += early


def _messages(batch, alive):
    meters, values = batch.meter.tolist(), batch.values.astype(float).round(2).tolist()
    named = {name: dict(zip(batch.signals, values[k], strict=True)) for name, k in alive.items()}
    time = float(batch.time[0])
    return [
        {"machine": name, "time": time, "meter": meters[k], "values": named[name]}
        for name, k in alive.items()
    ]


def _score(engine, messages, events, now):
    receipt, decoded = Receipt(signals=engine.fleet.signals), Decoded()
    receipt.now = now
    payload = msgspec.json.encode(messages)
    items = decoded.take(
        "", payload, lambda _, text: wearline.decode(text, receipt), MAX_MESSAGE, now + FUTURE
    )
    alerts = engine.step(Batch.of([*events, *items], receipt.signals, decoded.turned_away), now).alerts
    alerts += engine.tick(now + 60, 0).alerts
    engine.fleet.forget_changes()
    return alerts


def meets_targets(faults, result):
    only_meter = set(faults) <= METER_FAULTS.keys()
    return result.alerted >= 0.98 * result.machines and not (
        only_meter and result.meter_named < 0.95 * result.machines
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--machines", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--pairs", action="store_true", help="every pair of faults, instead of each alone")
    options = parser.parse_args()
    model, missed = load_bundle(options.model).model, 0
    print(f"{'':<76}alerted  replace  or meter  premature")
    cases = list(combinations(FAULTS, 2)) if options.pairs else [(), *((name,) for name in FAULTS)]
    for start in range(0, len(cases), _AT_ONCE):
        for case, r in run(model, cases[start : start + _AT_ONCE], options.machines, options.seed).items():
            missed += not (met := meets_targets(case, r))
            counts = f"{r.alerted:7}{r.replace:9}{r.meter_named:10}{r.premature:11}"
            print(f"{' + '.join(case) or 'no fault':<76}{counts}{'' if met else '  MISSED'}", flush=True)
    sys.exit(f"{missed} missed their target." if missed else 0)


if __name__ == "__main__":
    main()
