"""What any release stored must open whole."""

import json
from contextlib import closing

import numpy as np
import pytest

from tests.released.samples import HERE, HISTORY, restore, serving
from tests.support.models import wear_model, wearing
from tests.support.rig import T0, Rig
from wearline.config.settings import Settings
from wearline.core.events import Event
from wearline.core.forecast.figures import FORECAST, describe
from wearline.core.outcome import POINT, part_key
from wearline.formats.decoded import Decoded
from wearline.models import bundle
from wearline.stores import contract, open_store
from wearline.stores.codec import load_fleet

SAMPLES = sorted(folder.name for folder in HERE.glob("state-*"))


def stored_forecast(store, machine):
    (blob,) = store.get(contract.FORECASTS, [part_key(machine, "main")])
    return describe(machine, "main", np.frombuffer(blob, FORECAST)[0])


def stored_attributes(store, machine):
    load_fleet(store, fleet := Rig(wear_model()).fleet, lambda name: True)
    return fleet.attributes(machine, "main")


def assert_alike(store, rig):
    for machine in ("worn", "renewed"):
        found, expected = stored_forecast(store, machine), rig.forecast(machine)
        assert (found["age"], found["action"]) == (expected["age"], expected["action"])
        assert found["remaining_median"] == pytest.approx(expected["remaining_median"], rel=1e-3)


def test_the_current_formats_have_a_sample():
    assert f"state-{contract.FORMAT_VERSION}-bundle-{bundle.FORMAT_VERSION}" in SAMPLES


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_worker_carries_on_from_a_stored_sample(sample, store_url):
    restore(HERE / sample, store_url)
    unbroken = Rig(wear_model()).send(*HISTORY)
    with closing(open_store(Settings(store=store_url))) as store:
        pipeline = serving(HERE / sample / "model", store)
        assert_alike(store, unbroken)
        assert stored_attributes(store, "worn") == {"site": "north", "power": 7.5}
        assert store.get(contract.MEMORY, [b"k"]) == [b"v"]
        assert json.loads(store.rejected(1)[0])["reason"] == "a reason"
        assert (
            np.frombuffer(store.get(contract.CHARTS, [part_key("worn", "main")])[0], POINT)["age"][-1] == 104
        )

        later = [
            Event("renewed", "retracted", meter=50),
            *wearing("renewed", 5, 53, time=T0),
            Event("worn", "failed", meter=105),
        ]
        pipeline.apply(Decoded([*HISTORY, *later]))
        assert_alike(store, unbroken.send(*later))
        entries = [json.loads(text) for _, text in store.page(contract.OUTBOX + "log", b"", 10)]
        sent = list({(alert["id"], alert["status"]): alert for alert in entries}.values())  # at least once
        for status in ("firing", "resolved"):
            assert [alert["kind"] for alert in sent if alert["status"] == status] == ["plan", "replace"]
        assert len({alert["id"] for alert in sent}) == 2
