import pytest

from tests.support.plant import Plant
from tests.support.rig import T0

TIMED = {"ts": int(T0) * 1000, "values": {"vib": 2.1}}


def gateway(topic, payload):
    return Plant(topic="v1/#", format="thingsboard").send(f"v1/{topic}", payload)


@pytest.mark.parametrize("payload", [{"vib": 2.1}, TIMED, [TIMED], [{"vib": 2.1}], {"ts": T0, "vib": 2.1}])
def test_a_devices_telemetry(payload):
    plant = Plant(topic="devices/{machine}/+", format="thingsboard").send("devices/P1/telemetry", payload)
    assert plant.values == [("P1", {"vib": 2.1})]
    assert (plant.readings[0].time == T0) == ("ts" in str(payload))


def test_a_gateway_speaks_for_its_devices():
    plant = gateway("gateway/telemetry", {"P1": [TIMED, TIMED | {"ts": TIMED["ts"] + 500}], "P2": [{"t": 6}]})
    assert sorted(plant.values, key=str) == [("P1", {"vib": 2.1}), ("P1", {"vib": 2.1}), ("P2", {"t": 6})]


@pytest.mark.parametrize("payload", [{"P1": {"size": 3}}, {"device": "P1", "data": {"size": 3}}])
def test_attributes_describe_the_machine(payload):
    (event,) = gateway("gateway/attributes", payload).items
    assert (event.machine, event.kind, event.attributes) == ("P1", "described", {"size": 3})


@pytest.mark.parametrize(
    "topic", ["gateway/connect", "gateway/rpc", "gateway/attributes/request", "devices/me/rpc/request/1"]
)
def test_control_messages_are_skipped(topic):
    assert gateway(topic, {"device": "P1", "id": 1}).values == []


def test_a_device_topic_that_names_no_machine_is_rejected():
    assert "nothing names its machine" in gateway("devices/me/telemetry", TIMED).reason


def test_one_odd_device_costs_a_gateway_only_itself():
    plant = gateway("gateway/telemetry", {"P1": [TIMED], "P2": [3], "P3": TIMED})
    assert [reading.machine for reading in plant.readings] == ["P1", "P3"]
    assert plant.rejected == ["item 2: telemetry must be a JSON object"]
