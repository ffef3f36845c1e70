import shlex
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from tests.support.kafka import Bridge, config_file, kafka_worker, wait_until_shared
from tests.support.models import wearing
from tests.support.rabbitmq import RABBITMQ_TESTS
from tests.support.rig import T0
from tests.support.servers import Mosquitto, free_port, wait_for
from tests.support.worker import Listener, Worker, publish
from wearline.cli import main
from wearline.kafka.records import key_hash
from wearline_simulators.demo.broker import embedded_broker

AT = "2026-01-02T06:00:00Z"  # 30 hours after T0


def record(*words, code=0):
    done = CliRunner().invoke(main, ["record", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


@pytest.fixture(scope="module", params=["mosquitto", pytest.param("rabbitmq", marks=RABBITMQ_TESTS)])
def site(request, tmp_path_factory, wear_bundle):
    """On RabbitMQ the login has rights to the input and alert topics alone."""
    folder = tmp_path_factory.mktemp("record")
    with ExitStack() as stack:
        if request.param == "rabbitmq":
            url, topics = request.getfixturevalue("rabbitmq").url_of("narrow"), ""
        else:
            url, topics = (
                stack.enter_context(Mosquitto(folder)).url,
                '[[mqtt.topics]]\ntopic = "#"\nformat = "json"',
            )
        (folder / "wearline.toml").write_text(topics)
        yield (
            url,
            stack.enter_context(Worker(folder, "-c", "wearline.toml", "--model", wear_bundle, "--mqtt", url)),
        )


def running(site, machine):
    url, worker = site
    before = worker.metric("wearline_readings_total", outcome="applied")
    publish(url, wearing(machine, 40, time=T0))
    worker.wait_for_readings(before + 40)
    return lambda: worker.forecasts()[machine, "main"]["age"]


def test_a_replacement_is_applied_and_taken_back_by_the_printed_command(site, monkeypatch):
    monkeypatch.setenv("WEARLINE_MQTT_PASSWORD", "narrow")  # the printed command leaves it out
    age = running(site, 'a/b#+ "7"')
    said = record("replaced", 'a/b#+ "7"', "--mqtt", site[0])
    assert ("Applied" in said, "main: age 0 hours" in said, age()) == (True, True, 0)
    undo = shlex.split(said.partition("To take it back: wearline record ")[2])
    assert "age 40 hours" in record(*undo)
    assert age() == 40


def test_a_back_dated_event_applies_once_and_an_earlier_one_leaves_the_present_life_alone(site):
    age = running(site, "pump-2")
    assert "Applied" in record("failed", "pump-2", "--at", AT, "--mqtt", site[0])
    assert "Already recorded" in record("failed", "pump-2", "--at", AT, "--mqtt", site[0])
    said = record("retracted", "pump-2", "--at", "2026-01-01T12:00Z", "--mqtt", site[0], code=1)
    assert ("NOT applied" in said, f"failed --at {AT}" in said) == (True, True)
    assert "Applied" in record("replaced", "pump-2", "--at", "2026-01-01T12:00Z", "--mqtt", site[0])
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


def test_the_printed_command_sends_the_same_event_and_holds_no_password(mosquitto):
    url = mosquitto.url.replace("//", "//me:hu:sh@")
    flags = ["--attribute", "maker=nan", "--attribute", "size=7.5", "--mqtt", url, "--wait", 0.1]
    with Listener(mosquitto.port, "wearline/in/#") as heard:
        said = record("installed", *flags, "--", "-M1", code=1)
        assert "hu" not in said.partition("--mqtt")[2] and "//me@127" in said
        record("--wait", 0, *shlex.split(said.partition("again as: wearline record ")[2]))
        wait_for(lambda: len(heard.messages) == 2)
    first, second = ({**message, "reply": None} for message in heard.messages)
    assert first == second and first["attributes"] == {"maker": "nan", "size": 7.5}


@pytest.mark.parametrize("wait", [0, 60])
def test_an_event_that_the_brokers_rules_discard_is_not_called_sent(tmp_path, wait):
    (tmp_path / "acl").write_text("topic read wearline/#\n")
    with Mosquitto(tmp_path, f"acl_file {tmp_path / 'acl'}") as broker:
        assert "NOT sent" in record("replaced", "m", "--mqtt", broker.url, "--wait", wait, code=1)


def test_the_demos_broker_which_lacks_version_5_carries_the_event_and_its_answer(tmp_path, wear_bundle):
    (tmp_path / "w.toml").write_text('mqtt.protocol = "3.1.1"')
    with embedded_broker(0) as port:
        broker = ["--mqtt", f"mqtt://127.0.0.1:{port}"]
        with Worker(tmp_path, "--model", wear_bundle, "-c", "w.toml", *broker):
            assert "Applied" in record("installed", "m", *broker)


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
def test_a_kafka_worker_answers_for_its_own_machines(kafka, tmp_path, wear_bundle, redis_server):
    settings = kafka.settings(2, replies="answered")
    kafka.create(settings.replies, 3)
    config = ["-c", config_file(tmp_path, settings)]
    assert "NOT confirmed" in record("installed", "early", *config, "--wait", 0.2, code=1)
    first, second = (kafka_worker(tmp_path, settings, wear_bundle, redis_server.url) for _ in range(2))
    with first, second:
        wait_until_shared([first, second], 2)
        assert key_hash("a") % 2 != key_hash("d") % 2
        for machine in ("a", "d"):
            kafka.send(settings.topic, wearing(machine, 40, time=T0))
            said = record("failed", machine, "--at", AT, *config, "--wait", 120)
            assert "Applied" in said and "main: age 10 hours" in said
        assert "knows no machine 'typo'" in record("failed", "typo", *config, "--wait", 120, code=1)
        wait_for(lambda: sorted(machine for machine, _ in first.forecasts()) == ["a", "d", "early"])


@pytest.mark.kafka
@pytest.mark.xdist_group("kafka")
def test_with_no_topic_for_answers_the_event_is_stored_and_no_more_is_claimed(kafka, tmp_path, wear_bundle):
    settings = kafka.settings(replies="never-made")
    kafka.send(settings.topic, wearing("m", 40, time=T0))
    for machine in ("typo", "m"):
        said = record("failed", machine, "--at", AT, "-c", config_file(tmp_path, settings))
        assert "not confirmed by a worker" in said and "never-made does not exist" in said
    with kafka_worker(tmp_path, settings, wear_bundle, "state.db") as worker:
        worker.wait_for_metric("wearline_events_total", 1, outcome="applied")
        assert {key: one["age"] for key, one in worker.forecasts().items()} == {("m", "main"): 10}
        assert worker.stop() == 0


@pytest.mark.kafka
@pytest.mark.xdist_group("kafka")
def test_a_bridge_answers_that_it_only_passed_the_event_on(kafka, mosquitto, tmp_path):
    settings = kafka.settings()
    with Bridge(tmp_path, settings, mosquitto.url):
        said = record("failed", "m", "--at", AT, "--mqtt", mosquitto.url, "--wait", 120)
    assert "by the bridge, but not confirmed by a worker" in said
    (value,) = kafka.values(settings.topic)
    assert value["event"] == "failed" and value["reply"]  # so that a worker refuses a mistyped name
