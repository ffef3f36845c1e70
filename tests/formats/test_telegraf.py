import json

import pytest

from tests.support.plant import Plant
from tests.support.rig import T0
from wearline.core.events import BAD
from wearline.formats.tags import Tag


def metric(fields, name="pump", timestamp=T0, **tags):
    return {"name": name, "tags": tags or {"asset": "P1"}, "fields": fields, "timestamp": int(timestamp)}


def send(payload, **settings):
    return Plant(**{"topic": "telegraf/#", "format": "telegraf", "machine": "asset"} | settings).send(
        "telegraf/host", payload
    )


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_a_metric_in_any_unit_of_time(unit):
    plant = send(metric({"vib": 2.1, "temp": "61", "mode": "auto"}, timestamp=int(T0) * unit))
    assert (plant.values, plant.readings[0].time) == ([("P1", {"vib": 2.1, "temp": 61})], T0)


def test_a_batch_joins_one_moments_metrics_and_skips_ignored_measurements():
    metrics = [metric({"value": 2}, "vib"), metric({"idle": 99}, "cpu", host="a"), metric({"hours": 5})]
    assert send({"metrics": metrics}, meter="hours", ignore=("cpu",)).values == [
        ("P1", {"vib": 2, "meter": 5})
    ]
    assert send({"metrics": metrics}).rejected == ["item 2: it lacks `asset`, which names the machine"]


@pytest.mark.parametrize(
    ("quality", "value"),
    [
        ("OK (0x0)", 79),
        ("The operation succeeded. StatusGood (0x0)", 79),
        ("StatusBadTimeout (0x800A0000)", BAD),
        ("0xC0", 79),
        ("0x18", BAD),
    ],
)
def test_the_opc_ua_input_by_node_id_and_quality(quality, value):
    payload = metric({"temp": 79, "Quality": quality, "DataType": "Float"}, "opcua", id="ns=3;s=T1")
    plant = send(payload, machine=None, signal="id", tags={"ns=3;s=T1": Tag("P1", "temperature")})
    assert plant.values == [("P1", {"temperature": value})]


def test_measurements_can_tell_fields_apart_and_tags_can_be_attributes():
    metrics = [metric({"temp": 1}, "motor", asset="P1", maker="Acme"), metric({"temp": 2}, "gear")]
    plant = send({"metrics": metrics}, signal="{name}_{field}", attributes=("maker",))
    assert plant.values == [("P1", {"motor_temp": 1, "gear_temp": 2})]
    assert plant.events[0].attributes == {"maker": "Acme"}


def test_line_protocol_is_refused_with_the_setting_that_mends_it():
    assert 'data_format = "json"' in send(b"pump,asset=P1 vib=2.1 1767225600000000000").reason


def test_a_failed_opc_ua_read_has_no_value_and_is_bad():
    fields, tags = {"Quality": "StatusBadNotConnected (0x808A0000)"}, {"id": "ns=2;s=V"}
    plant = Plant(topic="t", format="telegraf", signal="id", tags={"ns=2;s=V": Tag("P1", "vib")})
    assert plant.send("t", {"name": "opcua", "tags": tags, "fields": fields}).values == [("P1", {"vib": BAD})]


def site():
    return Plant(topic="telegraf/#", format="telegraf", machine="asset")


def batch(*metrics):
    return "telegraf/host", json.dumps({"metrics": metrics}).encode(), False


@pytest.mark.parametrize("apart", [False, True], ids=["one message", "a message for each measurement"])
@pytest.mark.parametrize("hertz", [1, 4])
def test_sensors_meet_the_load_of_their_own_moment_however_a_batch_is_ordered(apart, hertz):
    plant, readings = site(), []
    for start in (0, 20, 40):
        steps = range(start, start + 20)
        loads = [metric({"load": n // 3}, "drive", T0 + n // hertz) for n in steps]
        sensors = [metric({"vib": n}, "sensor", T0 + n // hertz) for n in steps]
        for message in [batch(*loads), batch(*sensors)] if apart else [batch(*loads, *sensors)]:
            readings += plant.batch([message], flush=False).readings
            if start == 0:  # what waits outlasts a restart
                plant.restart()
        readings += plant.batch([]).readings
    assert [r.values for r in readings] == [{"load": n // 3, "vib": n} for n in range(60)]
    times = [r.time for r in readings]
    assert times == sorted(set(times))


def test_readings_within_one_whole_second_are_told_apart_but_a_repeat_is_not():
    plant = site()
    times = [plant.send("telegraf/host", metric({"vib": vib})).readings[0].time for vib in (1, 2, 3, 2)]
    assert times == pytest.approx([T0, T0 + 0.001, T0 + 0.002, T0 + 0.001], rel=0, abs=1e-5)
