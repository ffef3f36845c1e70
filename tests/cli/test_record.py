import shlex

import pytest
from click.testing import CliRunner

from tests.support.kafka import Bridge, config_file
from tests.support.models import wearing
from tests.support.rig import T0
from tests.support.servers import Mosquitto, free_port
from tests.support.worker import Worker, publish
from wearline.cli import main

AT = "2026-01-02T06:00:00Z"  # 30 hours after T0


def record(*words, code=0):
    done = CliRunner().invoke(main, ["record", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


@pytest.fixture(scope="module")
def site(tmp_path_factory, wear_bundle):
    folder = tmp_path_factory.mktemp("record")
    (folder / "wearline.toml").write_text('[[mqtt.topics]]\ntopic = "#"\nformat = "json"\n')
    with (
        Mosquitto(folder) as broker,
        Worker(folder, "-c", "wearline.toml", "--model", wear_bundle, "--mqtt", broker.url) as worker,
    ):
        yield broker.url, worker


def running(site, machine):
    url, worker = site
    before = worker.metric("wearline_readings_total", outcome="applied")
    publish(url, wearing(machine, 40, time=T0))
    worker.wait_for_readings(before + 40)
    return lambda: worker.forecasts()[machine, "main"]["age"]


def test_a_replacement_is_applied_and_taken_back_by_the_printed_command(site):
    age = running(site, 'a/b#+ "7"')
    said = record("replaced", 'a/b#+ "7"', "--mqtt", site[0])
    assert ("Applied" in said, "main: age 0 hours" in said, age()) == (True, True, 0)
    undo = shlex.split(said.partition("To take it back: wearline record ")[2])
    assert "age 40 hours" in record(*undo, "--mqtt", site[0])
    assert age() == 40


def test_a_back_dated_event_applies_once_and_an_earlier_one_says_that_it_did_not(site):
    age = running(site, "pump-2")
    assert "Applied" in record("failed", "pump-2", "--at", AT, "--mqtt", site[0])
    assert "Already recorded" in record("failed", "pump-2", "--at", AT, "--mqtt", site[0])
    for kind in ("replaced", "retracted"):
        said = record(kind, "pump-2", "--at", "2026-01-01T12:00Z", "--mqtt", site[0], code=1)
        assert "NOT applied" in said
        assert f"failed --at {AT}" in said
    assert age() == 10


def test_a_mistyped_machine_or_component_is_refused(site):
    age = running(site, "blower-3")
    assert "Did you mean 'blower-3'?" in record("replaced", "Blower3", "--mqtt", site[0], code=1)
    assert "has main" in record("replaced", "blower-3", "--component", "seal", "--mqtt", site[0], code=1)
    assert age() == 40
    assert ("Blower3", "main") not in site[1].forecasts()


def test_a_machine_is_added_and_retired(site):
    assert "a new machine" in record("installed", "fan", "--attribute", "maker=Acme", "--mqtt", site[0])
    assert "main: retired" in record("retired", "fan", "--mqtt", site[0])
    assert "retired" in record("replaced", "fan", "--mqtt", site[0], code=1)


def test_an_event_that_no_worker_answers_is_not_called_done(mosquitto):
    said = record("replaced", "m", "--at", AT, "--mqtt", mosquitto.url, "--wait", 0.2, code=1)
    assert "NOT confirmed" in said
    assert f"wearline record replaced m --at {AT}" in said
    assert "not confirmed by a worker" in record("replaced", "m", "--mqtt", mosquitto.url, "--wait", 0)


def test_an_unreachable_broker_is_an_error():
    assert "cannot reach" in record("replaced", "m", "--mqtt", f"mqtt://127.0.0.1:{free_port()}", code=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replaced m", "no broker"),
        ("replaced m --at 01/02/2026", "must be like 2026-03-01"),
        ("replaced m --at 2999-01-01", "in the future"),
        ("replaced m --meter -1", "0 or more"),
        ("replaced m --meter nan", "0 or more"),
        ("replaced m --attribute maker", "NAME=VALUE"),
        ("replaced ''", "1 to 256 characters"),
        ("retracted m", "--at or --meter"),
    ],
)
def test_a_bad_command_sends_nothing(words, message):
    assert message in record(*shlex.split(words), code=1)


@pytest.mark.kafka
@pytest.mark.xdist_group("kafka")
def test_kafka_stores_the_event_and_the_answer_claims_no_more(kafka, tmp_path):
    settings = kafka.settings()
    said = record("failed", "m", "--at", AT, "--meter", 30, "-c", config_file(tmp_path, settings))
    assert "not confirmed by a worker" in said
    assert kafka.values(settings.topic) == [
        {"machine": "m", "time": T0 + 30 * 3600, "meter": 30, "event": "failed"}
    ]


@pytest.mark.kafka
@pytest.mark.xdist_group("kafka")
def test_a_bridge_answers_that_it_only_passed_the_event_on(kafka, mosquitto, tmp_path):
    settings = kafka.settings()
    with Bridge(tmp_path, settings, mosquitto.url):
        said = record("failed", "m", "--at", AT, "--mqtt", mosquitto.url, "--wait", 120)
    assert "by the bridge, but not confirmed by a worker" in said
    assert [value["event"] for value in kafka.values(settings.topic)] == ["failed"]
