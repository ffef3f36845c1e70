import threading
import time
from itertools import count, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.delivering import delivering, life, told
from tests.support.receiver import Receiver
from tests.support.servers import wait_for
from wearline.delivery import courier as delivery
from wearline.delivery.outbox import name_sinks
from wearline.stores.contract import StoreDown
from wearline.stores.sqlite import SqliteStore


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(delivery, "POLL", 0.02)
    monkeypatch.setattr(delivery, "FIRST_PAUSE", 0.02)
    monkeypatch.setattr(delivery, "LONGEST_PAUSE", 0.2)


@pytest.fixture
def start(wear_bundle, tmp_path):
    return lambda *urls: delivering(wear_bundle, tmp_path / "state.db", webhook=urls)


def refusing(machine, status):
    return lambda request: status if request.json["machine"] == machine else 200


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_refused_alert_holds_up_no_other_machine_and_is_kept(start, status, caplog):
    with Receiver(refusing("odd", status)) as receiver, start(receiver.url) as worker:
        for machine in ("odd", "plain"):
            worker.wear_out(machine)
            worker.replace(machine)
        wait_for(lambda: told(receiver) == life("plain") and worker.waiting() == 4)
        wait_for(lambda: worker.counts["webhook", "refused"] == 2)  # the resolutions wait behind the firings
        assert "of 'odd' is refused, and kept" in caplog.text
        receiver.answer = 200
        wait_for(lambda: not worker.waiting())
    assert sorted(told(receiver)[4:]) == sorted(life("odd"))
    for kind in ("plan", "replace"):
        assert told(receiver).index(("odd", kind, "firing")) < told(receiver).index(("odd", kind, "resolved"))


def test_a_refused_plan_does_not_hold_up_its_machines_replace(start):
    with (
        Receiver(lambda r: 422 if r.json["kind"] == "plan" else 200) as receiver,
        start(receiver.url) as worker,
    ):
        worker.wear_out("pump")
        wait_for(lambda: told(receiver) == [("pump", "replace", "firing")])


def test_only_an_ended_alert_is_given_up_and_then_it_is_logged_whole(start, monkeypatch, caplog):
    monkeypatch.setattr(delivery, "PATIENCE", 0.0)
    with Receiver(refusing("odd", 400)) as receiver, start(receiver.url) as worker:
        fired, others = worker.wear_out("odd"), count()
        wait_for(lambda: worker.wear_out(f"pump-{next(others)}") and worker.counts["webhook", "failed"] > 8)
        wait_for(lambda: worker.wear_out(f"pump-{next(others)}") and worker.counts["webhook", "dropped"] == 2)
        assert f'gave up on {{"id":"{fired[-1].id}"' not in caplog.text  # `plan` has ended, and `replace` not
        worker.replace("odd")
        wait_for(lambda: worker.wear_out(f"pump-{next(others)}") and worker.counts["webhook", "dropped"] == 4)
    assert f'gave up on {{"id":"{fired[-1].id}"' in caplog.text


def test_nothing_is_given_up_while_the_receiver_refuses_everything(start, monkeypatch):
    monkeypatch.setattr(delivery, "PATIENCE", 0.0)
    with Receiver(401) as receiver, start(receiver.url) as worker:
        worker.wear_out("pump")
        worker.replace("pump")
        wait_for(lambda: len(receiver.requests) > 10)
        assert worker.waiting() == 4


def test_a_rate_limit_is_obeyed_and_repeats_nothing(start):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return 429 if len(times) == 3 else 200

    with Receiver(answer) as receiver, start(receiver.url) as worker:
        receiver.headers["Retry-After"] = "1"
        worker.wear_out("pump")
        worker.replace("pump")
        wait_for(lambda: not worker.waiting())
    assert told(receiver) == life("pump")
    assert times[3] - times[2] >= 1


def test_pauses_grow_while_a_receiver_is_busy(start):
    times = []
    with Receiver(lambda _: times.append(time.monotonic()) or 503) as receiver, start(receiver.url) as worker:
        worker.wear_out("pump")
        wait_for(lambda: len(times) > 5)
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert all(gap >= least for gap, least in zip(gaps, [0.02, 0.04, 0.08, 0.16, 0.2], strict=False))


def test_a_backlog_outlasts_a_stop(start, monkeypatch):
    monkeypatch.setattr(delivery, "_FAREWELL", 0.0)
    stopped = threading.Event()
    with Receiver(lambda _: stopped.wait(60) and 200) as receiver:
        with start(receiver.url) as worker:
            for number in range(20):
                worker.wear_out(f"pump-{number}")
        stopped.set()
        wait_for(lambda: "deliver webhook" not in [thread.name for thread in threading.enumerate()])
        assert len(receiver.requests) < 60
        with start(receiver.url) as worker:
            wait_for(lambda: not worker.waiting())
    assert len(set(told(receiver))) == 60


def test_a_store_that_cannot_be_written_does_not_make_an_alert_repeat(start, monkeypatch):
    attempts = []

    def full(store, table, keys):
        attempts.append(table)
        raise StoreDown("the disk is full")

    with Receiver() as receiver, start(receiver.url) as worker:
        with monkeypatch.context() as patch:
            patch.setattr(SqliteStore, "remove", full)
            worker.wear_out("pump")
            wait_for(lambda: len(attempts) > 5)
        wait_for(lambda: not worker.waiting())
    assert told(receiver) == life("pump")[:3]


def test_an_added_sink_is_told_of_open_alerts_once(wear_bundle, store_url):
    with delivering(wear_bundle, store_url) as worker:
        worker.wear_out("ended"), worker.replace("ended"), worker.wear_out("open")
    with Receiver() as receiver:
        for _ in range(2):
            with delivering(wear_bundle, store_url, webhook=receiver.url) as worker:
                wait_for(lambda: not worker.waiting())
    assert told(receiver) == [("open", "replace", "firing")]


def test_a_corrected_address_gets_the_backlog(start):
    with start(Receiver().url) as worker:  # nothing listens there
        worker.wear_out("pump"), worker.replace("pump")
    with Receiver() as receiver, start(receiver.url) as worker:
        wait_for(lambda: not worker.waiting())
    assert told(receiver) == life("pump")


def test_removing_one_receiver_leaves_the_other_its_backlog(start):
    second = Receiver()
    with Receiver() as first, start(first.url, second.url) as worker:
        worker.wear_out("pump"), worker.replace("pump")
        wait_for(lambda: not worker.waiting())
    with second, start(second.url) as worker:
        wait_for(lambda: not worker.waiting("webhook-2"))
    assert told(second) == life("pump")


def test_a_sink_that_returns_gets_its_backlog_but_no_firing_that_nothing_would_resolve(start, caplog):
    receiver = Receiver()
    with start(receiver.url) as worker:
        worker.wear_out("whole"), worker.replace("whole"), worker.wear_out("ended"), worker.wear_out("open")
    with start() as worker:
        worker.replace("ended")
    assert "webhook is no longer configured; 10 alerts are kept" in caplog.text
    with receiver, start(receiver.url) as worker:
        wait_for(lambda: not worker.waiting())
    assert list(dict.fromkeys(told(receiver))) == life("whole") + life("ended")[:2] + life("open")[:3]


addresses = st.lists(st.sampled_from("abcde"), max_size=5)


@given(addresses, addresses)
def test_names_are_distinct_and_follow_their_addresses(before, after):
    known = dict(zip(name_sinks("webhook", before, {}), before, strict=True))
    names = name_sinks("webhook", after, known | {"alertmanager": "a"})
    assert len(set(names)) == len(after) and "alertmanager" not in names
    assert all(known[names[after.index(address)]] == address for address in set(before) & set(after))
