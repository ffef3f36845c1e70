"""An untidy plant, for `plant-1/`: the stores that commit d062ec8 wrote of BEFORE, and what it made of AFTER.

Each machine has a bearing and a seal, both on the model in `state-1-bundle-1/`.
"""

from dataclasses import replace
from math import nan

from tests.support.models import wearing
from tests.support.rig import HOUR, T0
from wearline.core.events import Event


def readings(machine, hours, start=0, installed=0, meter=0.0):
    """`meter` is added to each reading's."""
    return [
        replace(one, meter=one.meter + meter) for one in wearing(machine, hours, start, installed, time=T0)
    ]


def at(hour):
    return T0 + hour * HOUR


BEFORE = [
    Event("worn", "installed", T0, 0, attributes={"Site": "north"}),
    *readings("worn", 105),
    *readings("reset", 40),
    *readings("reset", 10, 40, meter=-40),
    *readings("no meter", 30, meter=nan),
    Event("no meter", "replaced", at(30), component="seal"),
    *readings("no meter", 20, 30, meter=nan),
    *(replace(one, time=nan) for one in readings("no time", 50)),
    *readings("retired", 20),
    Event("retired", "retired", at(20), 20),
    *readings("mistaken", 50),
    *(Event("mistaken", "replaced", at(hour), hour, "seal") for hour in (10, 50)),
    *readings("mistaken", 3, 50),
    *(replace(one, values=one.values | {"temperature": 0.0}) for one in readings("faulty", 20)),
]
AFTER = [
    *BEFORE[:106],
    *(Event("worn", "failed", at(105), 105, component) for component in ("bearing", "seal")),
    *readings("reset", 10, 50, meter=-40),
    Event("no meter", "replaced", at(30), component="seal"),
    *readings("no meter", 10, 50, meter=nan),
    *(replace(one, time=nan) for one in readings("no time", 20, 40)),
    Event("retired", "installed", at(30), 20),
    *readings("retired", 5, 30, 30, meter=-10),
    Event("mistaken", "retracted", at(50), component="seal"),
    *readings("mistaken", 5, 53),
    *readings("faulty", 5, 20),
]
