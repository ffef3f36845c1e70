"""Small fleets in a store, and the plan for them."""

from contextlib import closing
from datetime import date

import numpy as np

from wearline.api.planning import plan
from wearline.config.settings import Settings
from wearline.core.engine import Engine
from wearline.core.events import Batch, Event, Reading
from wearline.core.fleet import Fleet
from wearline.core.parts import Component
from wearline.planning.request import midnight
from wearline.stores import open_store
from wearline.stores.codec import whole_fleet
from wearline.stores.contract import ALL

START = date(2025, 1, 1)
QUARTER = 90 * 24  # the hours in the three months from START
_WEEK = 168


def save(fleet, path):
    with closing(open_store(Settings(store=str(path)))) as store:
        lease = store.claim([ALL])
        for commit in whole_fleet(fleet):
            store.commit(lease, commit)
    return path


def aged(ages, duty=1.0, names=None, now=None):
    """The events and readings of parts that have these ages at START. `duty` is the share of time that each runs."""
    now, items = now or midnight(START), []
    names = names or [f"m{number}" for number in range(len(ages))]
    for name, age, share in zip(names, ages, np.broadcast_to(duty, len(ages)).tolist(), strict=True):
        meter = 100_000.0
        items += [
            Reading(name, now - _WEEK * 3600, meter - _WEEK * share, {}),
            Reading(name, now, meter, {}),
            Event(name, "installed", meter=meter - float(age)),
        ]
    return items


def store_of(path, model, items, **details):
    fleet = Fleet([Component(model.bundle.model, name=model.manifest.component)], **details)
    Engine(fleet).step(Batch.of(items, fleet.signals))
    return save(fleet, path)


def planned(model, store, **keywords):
    return plan(model, store, **{"start": START, "months": 3} | keywords).to_dict()


def renewals(random, scale, shape, ages, budget, limit=np.inf):
    """Runs each part for its `budget` of age, replacing at `limit`. Returns the failures, replacements and ages."""
    ages, left = np.array(ages, float), np.array(budget + np.zeros(len(ages)))
    failures = replacements = 0
    while (going := left > 0).any():
        life = scale * ((ages / scale) ** shape + random.exponential(size=len(ages))) ** (1 / shape)
        run = np.maximum(np.minimum(life, limit) - ages, 0)
        ended = going & (run < left)
        failures += (ended & (life < limit)).sum()
        replacements += (ended & (life >= limit)).sum()
        ages, left = np.where(ended, 0, ages + left), np.where(ended, left - run, 0)
    return failures, replacements, ages
