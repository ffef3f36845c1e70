"""Plant payloads through a real Mosquitto and a real worker."""

import json
import time
from dataclasses import replace
from math import nan

import pytest

from tests.support.rig import T0, Rig
from tests.support.servers import Mosquitto, wait_for
from tests.support.worker import Listener, Worker, publish
from wearline.config.settings import MqttSettings
from wearline.core.events import Reading
from wearline.core.forecast.figures import advise
from wearline.formats.sparkplug_schema import INT32, Payload
from wearline.models.bundle import load_bundle
from wearline.mqtt.publisher import Publisher
from wearline_simulators.batches import items, join
from wearline_simulators.demo import MODEL
from wearline_simulators.payloads import FORMATS, Encoder, settings_text
from wearline_simulators.scenario import FAULTS, Scenario

VALUES = '[[mqtt.topics]]\ntopic = "plant/{machine}/{signal}"\nformat = "value"\n'


def worker_with(text, folder, broker, bundle):
    (folder / "wearline.toml").write_text(text)
    return Worker(folder, "-c", "wearline.toml", "--model", bundle, "--mqtt", broker.url)


def send(broker, messages):
    with Publisher(MqttSettings(url=broker.url)) as publisher:
        for message in messages:
            publisher.publish(*message)


def as_received(stream):
    """Bare values have no times, so a burst of them lasts only moments: too short for a standstill or a pause."""
    now = time.time()
    return [replace(x, time=now + n * 1e-5 if isinstance(x, Reading) else nan) for n, x in enumerate(stream)]


@pytest.fixture(scope="module")
def fleet():
    """Long enough for parts to fail and be renewed, with the faults that report by exception can express."""
    faults = frozenset(FAULTS) - {"frozen", "missing"}
    stream = items(join(Scenario(machines=3, seed=1, faults=faults).history(300)))
    assert {getattr(item, "kind", None) for item in stream} >= {"installed", "failed"}
    assert isinstance(stream[-1], Reading)  # so that counting readings tells when all of it is in
    return stream


@pytest.mark.parametrize("format", FORMATS)
def test_one_fleet_gives_the_same_forecasts_in_every_format(format, fleet, tmp_path, mosquitto):
    expected = Rig(load_bundle(MODEL).model).send(*(as_received(fleet) if format == "value" else fleet))
    patience = "gather = 600" * (format == "value")  # or a stalled sender would split a reading
    with worker_with(settings_text(format) + patience, tmp_path, mosquitto, MODEL) as worker:
        send(mosquitto, Encoder(format).encode(fleet))
        worker.wait_for_metric("wearline_readings_total", expected.readings.total())
        assert worker.metric("wearline_readings_total", outcome="applied") == expected.readings["applied"]
        assert worker.metric("wearline_readings_total") == expected.readings.total()
        forecasts = worker.forecasts()
    assert len(forecasts) == 3 and sum(one["hazard"] is not None for one in forecasts.values()) >= 2
    for (machine, _), forecast in forecasts.items():
        parts, row = expected.place(machine)
        whole = advise(machine, "main", parts.forecasts[row])
        assert (forecast["action"], forecast["flags"]) == (whole["action"], whole["flags"])
        for name in ("age", "hazard", "remaining_mean", "remaining_low", "failure_probability"):
            near = None if whole[name] is None else pytest.approx(whole[name], rel=1e-5)
            assert forecast[name] == near, (machine, name)


def test_sparkplug_births_outlast_a_killed_worker_and_a_missing_one_is_asked_for(
    tmp_path, mosquitto, wear_bundle
):
    def message(kind, seconds, **metric):
        payload = Payload(timestamp=int(T0 + seconds) * 1000, metrics=[{"alias": 7} | metric])
        return f"spBv1.0/g/{kind}", payload.SerializeToString()

    text = '[[mqtt.topics]]\ntopic = "spBv1.0/#"\nformat = "sparkplug"\nrebirth = true\nmeter = "hours"\n'
    with worker_with(text, tmp_path, mosquitto, wear_bundle) as worker:
        send(mosquitto, [message("NBIRTH/pump", 0, name=b"hours", datatype=INT32, int_value=10)])
        worker.wait_for_readings(1)
        worker.kill()
        worker.start()
        with Listener(mosquitto.port, "spBv1.0/g/NCMD/#") as commands:
            commands._client.on_message = lambda client, _, heard: commands.topics.append(heard.topic)
            send(mosquitto, [message(f"NDATA/{node}", 60, int_value=12) for node in ("pump", "unborn")])
            worker.wait_for_readings(1)
            assert wait_for(lambda: commands.topics) == ["spBv1.0/g/NCMD/unborn"]
        assert worker.forecasts()["pump", "main"]["age"] == 12


def test_neither_overlapping_nor_earlier_subscriptions_nor_our_own_output_add_a_reading(
    tmp_path, wear_bundle
):
    wide = 'publish_forecasts = true\n[[mqtt.topics]]\ntopic = "#"\nformat = "json"\n'
    with Mosquitto(tmp_path, "allow_duplicate_messages true") as broker:
        for text in (VALUES, wide.replace("\n", "\n" + VALUES, 1), VALUES):
            with worker_with(text, tmp_path, broker, wear_bundle) as worker:
                send(broker, [("plant/P1/vibration", b"2.5")])
                worker.wait_for_readings(1)
                publish(broker.url, [{"machine": "last", "values": {"vibration": 1}}])
                worker.wait_for_readings(2)
                publish(broker.url, [b"the end"])
                worker.wait_for_metric("wearline_readings_total", 1, outcome="rejected")
                assert worker.metric("wearline_readings_total") == 3
                worker.stop()


def test_bad_bytes_and_a_broker_restart_do_not_stop_the_next_reading(tmp_path, mosquitto, wear_bundle):
    with worker_with(VALUES, tmp_path, mosquitto, wear_bundle) as worker:
        send(mosquitto, [("wearline/in/m", b"\xff\xfe"), ("plant/m/vibration", b"\xff\xfe")])
        worker.wait_for_metric("wearline_readings_total", 2, outcome="rejected")
        mosquitto.stop()
        wait_for(lambda: not worker.ready())
        mosquitto.start()
        wait_for(worker.ready)
        send(mosquitto, [("plant/m/meter", json.dumps(5).encode())])
        worker.wait_for_readings(1)
        assert worker.forecasts()["m", "main"]["age"] == 5
