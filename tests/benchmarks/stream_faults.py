"""Failing pumps behind a faulty stream: does any look fine when it fails?

python -m tests.benchmarks.stream_faults [--model DIR] [--machines N] [--seed N] [--pairs]

Each pump runs from new to its first failure. Its messages are spoilt, decoded and scored as by a live worker.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np

from wearline.core.engine import Engine
from wearline.core.events import Batch, Event
from wearline.core.fleet import Fleet
from wearline.core.parts import Component
from wearline.formats import wearline
from wearline.formats.decoded import FUTURE, MAX_MESSAGE, Decoded
from wearline.formats.items import Receipt
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import END, STEP, Pumps

ONSET = 30  # the step at which a fault begins, unless it is there from the start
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
    "meter in minutes": _scaled("meter", lambda meter: 60 * meter),
}
OTHER_FAULTS = {
    "vibration in inches a second": _values(vibration=lambda value, step: value / 25.4),
    "temperature in °F": _values(temperature=lambda value, step: 1.8 * value + 32),
    "load as a fraction": _values(load=lambda value, step: value / 100),
    "load at its set point": lambda message, step: None,  # see `run`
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


class SteadyPumps(Pumps):
    """Their load never leaves its set point."""

    def step(self, time):
        self._duty = np.full(len(self.names), 0.75)
        return super().step(time)

    def _run(self, load, midway):
        return super()._run(self._duty, midway)

    def _measure(self, load):
        return super()._measure(self._duty)


@dataclass
class Result:
    machines: int
    alerted: int = 0  # failures with any alert open
    replace: int = 0  # with `replace`
    meter_named: int = 0  # with `replace`, or an alert that names the meter
    premature: int = 0  # `replace` alerts before half of the life was used


def run(model, faults, machines=200, seed=2027):
    """Returns the result, and each pump's alerts as they were open at its failure."""
    pumps = (SteadyPumps if "load at its set point" in faults else Pumps)(machines, seed, planned=0)
    engine, result = Engine(Fleet([Component(model)])), Result(machines)
    spoilers, alive = [FAULTS[name] for name in FAULTS if name in faults], dict(enumerate(pumps.names))
    is_open, at_failure, receipt, step = defaultdict(dict), {}, Receipt(signals=engine.fleet.signals), 0
    while alive:
        now = receipt.now = END + step * STEP * 3600
        batch = pumps.step(now)
        for _, event in batch.events:
            if event.kind == "failed" and alive.pop(pumps.names.index(event.machine), None):
                at_failure[event.machine] = list(is_open[event.machine].values())
                engine.step(Batch.of([Event(event.machine, "retired", now)], ()), now)
        meters, values = batch.meter.tolist(), batch.values.astype(float).round(2).tolist()
        messages = [
            {
                "machine": name,
                "time": now,
                "meter": meters[k],
                "values": dict(zip(batch.signals, values[k], strict=True)),
            }
            for k, name in alive.items()
        ]
        for message in messages:
            for spoil in spoilers:
                spoil(message, step)
        decoded, payload = Decoded(), msgspec.json.encode(messages)
        items = decoded.take(
            "", payload, lambda _, text: wearline.decode(text, receipt), MAX_MESSAGE, now + FUTURE
        )
        outcomes = (
            engine.step(Batch.of(items, receipt.signals, decoded.turned_away), now),
            engine.tick(now + 60, 0),
        )
        for alert in (alert for outcome in outcomes for alert in outcome.alerts):
            is_open[alert.machine].pop(alert.kind, None)
            if alert.status == "firing":
                is_open[alert.machine][alert.kind] = alert
                result.premature += (
                    alert.kind == "replace" and pumps.damage[pumps.names.index(alert.machine)] < 0.5
                )
        engine.fleet.forget_changes()
        step += 1
    for alerts in at_failure.values():
        result.alerted += bool(alerts)
        result.replace += any(alert.kind == "replace" for alert in alerts)
        result.meter_named += any(alert.kind == "replace" or "meter" in alert.faults for alert in alerts)
    return result, at_failure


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
    for faults in combinations(FAULTS, 2) if options.pairs else [(), *((name,) for name in FAULTS)]:
        r, _ = run(model, faults, options.machines, options.seed)
        missed += not (met := meets_targets(faults, r))
        counts = f"{r.alerted:7}{r.replace:9}{r.meter_named:10}{r.premature:11}"
        print(f"{' + '.join(faults) or 'no fault':<76}{counts}{'' if met else '  MISSED'}", flush=True)
    sys.exit(f"{missed} missed their target." if missed else 0)


if __name__ == "__main__":
    main()
