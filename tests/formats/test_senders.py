"""What real senders published through Mosquitto. senders/ has how each was run."""

import time

import pytest

from tests.formats.senders.capture import captured
from tests.support.plant import Plant
from tests.support.rig import T0
from wearline.core.events import BAD
from wearline.formats.settings import Topic


@pytest.fixture(autouse=True)
def after_the_recordings(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1.9e9)


def test_eclipse_tahus_session_with_aliases_compression_history_and_a_will():
    plant = Plant(topic="spBv1.0/#", format="sparkplug").batch(captured("tahu"))
    assert not plant.rejected
    assert {reading.time - T0: reading.values for reading in plant.readings} == {
        0: {"vibration": 2.1, "temperature": -5},
        10: {"vibration": 2.2},
        20: {"vibration": 2.3, "temperature": -7},
        30: {"vibration": BAD, "temperature": BAD},
    }
    assert [(event.machine, event.kind) for event in plant.events] == [("P1", "online"), ("P1", "offline")]


def test_node_reds_numbers_booleans_text_and_dates():
    topics = (
        Topic(topic="plant/{machine}/{signal}", format="value"),
        Topic(topic="json/{machine}", format="json"),
    )
    plant = Plant(*topics).batch(captured("node-red"))
    first, second = plant.values
    assert first == ("P1", {"vibration": 2.1, "running": 1, "temperature": BAD, "load": 0.8})
    assert (second[0], second[1]["vibration"], plant.readings[1].time) == ("P2", 1e-7, T0)


# Only a DataValue carries the failed sensor's status: with the others, this publisher calls its 0 good.
@pytest.mark.parametrize(("encoding", "failed"), [("data-value", BAD), ("variant", 0), ("raw", 0)])
def test_node_opcuas_encodings(encoding, failed):
    plant = Plant(topic=f"opcua/{{machine}}/{encoding}", format="opcua").batch(captured("node-opcua"))
    assert plant.values[0] == ("P1", {"vibration": 2.1, "temperature": failed})
    assert len({reading.time for reading in plant.readings}) == 2


def test_telegraf_polling_an_opc_ua_server_twice_a_second_into_two_measurements():
    plant = Plant(topic="telegraf/#", format="telegraf", machine="asset").batch(captured("telegraf"))
    assert plant.values == [("P1", {"load": 0.8, "vibration": 2.1})] * 12  # it leaves a failed node out
    times = [reading.time for reading in plant.readings]
    assert times == sorted(set(times))
