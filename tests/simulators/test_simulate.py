import json
import signal
import subprocess
import time

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.kafka import KAFKA_TESTS, config_file
from tests.support.servers import free_port, wait_for
from tests.support.worker import WEARLINE, Listener, Worker, wearline
from wearline.cli import main
from wearline.cli.simulate import _FORMATS, command
from wearline.files.history import read_history
from wearline.files.settings import FileSettings
from wearline_simulators.batches import items, join
from wearline_simulators.payloads import FORMATS
from wearline_simulators.publishing import Packer, play
from wearline_simulators.pumps import Pumps
from wearline_simulators.scenario import FAULTS, Scenario


def simulate(*arguments, ok=True):
    result = CliRunner().invoke(main, ["simulate", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result.output


def flat(messages):
    return [item for message in messages for item in (message if isinstance(message, list) else [message])]


def heard(mosquitto, count, *arguments):
    with Listener(mosquitto.port, "wearline/in/#") as listener:
        simulate("--mqtt", mosquitto.url, *arguments)
        wait_for(lambda: len(flat(listener.messages)) >= count)
    return listener


def test_the_files_read_back_as_the_fleet_that_wrote_them(tmp_path):
    faults = frozenset({"missing", "bad-quality", "silence", "idle", "meter-reset"})
    simulate("--out", tmp_path, "--machines", 5, "--seed", 3, "--faults", ",".join(faults))
    read = read_history(tmp_path / "readings.csv", tmp_path / "events.csv", None, FileSettings()).batch
    made = join(Scenario(5, seed=3, faults=faults).history(1000))
    assert np.isinf(made.values).any()
    assert sorted(map(repr, items(read))) == sorted(map(repr, items(made)))


def test_it_replaces_its_own_files_and_nobody_elses(tmp_path):
    simulate("--out", tmp_path, "--steps", 2)
    simulate("--out", tmp_path, "--steps", 3)
    assert len((tmp_path / "readings.csv").read_text().splitlines()) == 61
    (tmp_path / "events.csv").write_text("mine")
    assert "events.csv exists" in simulate("--out", tmp_path, ok=False)
    assert (tmp_path / "events.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "say where to"),
        ("--out x --mqtt mqtt://h", "does not go with"),
        ("--out x --rate 5", "does not go with --rate"),
        ("--out x --fault-scale 2", "needs --faults"),
        ("--out x --faults rust", "no fault is called 'rust'"),
        ("--out x --machines 2000000 --signals 100", "at most"),
        ("--mqtt {url} --rate nan", "finite"),
        ("--mqtt {url} --readings absent.csv", "absent.csv"),
        ("--mqtt {url} --readings r.csv --machines 3", "does not go with --machines"),
        ("--mqtt {url} --format json --pack 3", "does not go with --pack"),
        ("--mqtt {url} --send [1", "not JSON"),
        ("--mqtt {url}", "cannot reach the broker"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in simulate(*arguments.format(url=f"mqtt://127.0.0.1:{free_port()}").split(), ok=False)
    assert not list(tmp_path.iterdir())


def test_the_help_lists_every_format_and_fault():
    listed = next(option.help for option in command.params if option.name == "faults")
    assert _FORMATS == FORMATS
    assert all(fault in listed for fault in FAULTS)


@pytest.mark.parametrize(("pack", "messages"), [(1, 310), (100, 4)])
def test_every_reading_arrives_in_order_and_none_from_the_future(mosquitto, pack, messages):
    listener = heard(
        mosquitto, 310, "--machines", 10, "--steps", 30, "--rate", 0, "--pack", pack, "--seed", 1
    )
    sent = flat(listener.messages)
    assert len(listener.messages) == pytest.approx(messages, abs=3)
    assert sum("values" in item for item in sent) == 300
    times = [item["time"] for item in sent if item["machine"] == "pump-07" and "values" in item]
    assert times == sorted(set(times))
    assert times[-1] <= time.time()


def test_a_recording_is_played_with_its_own_times_and_events(mosquitto, tmp_path):
    (tmp_path / "r.csv").write_text("Asset;time;x\na/b;2020-01-02;2,5\na/b;2020-01-01;1,5\n")
    (tmp_path / "e.csv").write_text("Asset,time,event\na/b,2020-01-01 12:00,failed\n")
    files = ("--readings", tmp_path / "r.csv", "--events", tmp_path / "e.csv", "--column", "machine=Asset")
    listener = heard(mosquitto, 3, *files)
    assert listener.topics == ["wearline/in/a%2Fb"] * 3
    assert listener.messages == [
        {"machine": "a/b", "time": 1577836800, "values": {"x": 1.5}},
        {"machine": "a/b", "time": 1577880000, "event": "failed"},
        {"machine": "a/b", "time": 1577923200, "values": {"x": 2.5}},
    ]


def test_a_rate_is_never_exceeded():
    began = time.monotonic()
    counts = play(Pumps(10).steps(11), Packer(1, kafka=False), lambda messages: None, rate=500)
    assert counts == {"readings": 110, "installed": 10}
    assert time.monotonic() - began >= 0.2


def test_a_second_run_is_a_fleet_of_new_pumps_under_the_same_names(mosquitto, wear_bundle, tmp_path):
    arguments = ("--mqtt", mosquitto.url, "--machines", 5, "--rate", 0)
    with Worker(
        tmp_path, "--model", wear_bundle, "--mqtt", mosquitto.url, "--store", tmp_path / "s"
    ) as worker:
        wearline("simulate", *arguments, "--steps", 300)
        wearline("simulate", *arguments, "--steps", 20, "--seed", 1)
        worker.wait_for_metric("wearline_readings_total", 1600)
        pumps = Pumps(5, 1)
        list(pumps.steps(20))
        assert [forecast["age"] for forecast in worker.items("/api/machines")] == pumps.age.tolist()


def test_ctrl_c_reports_exactly_what_was_published(mosquitto):
    with Listener(mosquitto.port, "wearline/in/#") as listener:
        arguments = [*WEARLINE, "simulate", "--mqtt", mosquitto.url, "--rate", "200", "--pack", "7"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                wait_for(lambda: len(listener.messages) > 10)
            finally:
                process.send_signal(signal.SIGINT)
            published = int(process.communicate(timeout=60)[0].split()[1].replace(",", ""))
        assert process.returncode == 0
        wait_for(lambda: sum("values" in item for item in flat(listener.messages)) == published)


class TestKafka:
    pytestmark = KAFKA_TESTS

    def test_a_packed_message_is_about_one_machine(self, kafka, tmp_path):
        settings = kafka.settings(partitions=2)
        config = config_file(tmp_path, settings)
        simulate("-c", config, "--machines", 3, "--steps", 19, "--rate", 0, "--pack", 10)
        records = kafka.records(settings.topic)
        assert sum("values" in item for item in flat(json.loads(record.value) for record in records)) == 57
        for record in records:
            assert {item["machine"] for item in flat([json.loads(record.value)])} == {record.key.decode()}
