"""A broker, a store, two webhook receivers and a worker, for a test to break."""

import json
import os
import time
from contextlib import ExitStack, closing

import pytest

from tests.faults import history
from tests.support.proxy import Proxy
from tests.support.receiver import Receiver
from tests.support.servers import DEEP_QUEUE, Mosquitto, Redis, wait_for
from tests.support.worker import Worker, http, publish
from wearline.config.settings import Settings
from wearline.core.forecast.figures import rfc3339
from wearline.stores import open_store
from wearline.stores.contract import OUTBOX

LONG = bool(os.environ.get("WEARLINE_SOAK"))
OUTAGE = 45 if LONG else 0  # seconds that a fault lasts once noticed: past every timeout, in the long suite
long_only = pytest.mark.skipif(not LONG, reason="only in the long suite: run `make soak`")


def report(text):
    """A figure for the docs. `make soak` shows it at the end, as does `pytest -rP`."""
    print(text, flush=True)


class Plant(ExitStack):
    """The worker reaches the broker and Redis through `to_broker` and `to_redis`; the test goes direct."""

    def __init__(self, folder, bundle, store="redis", *, redis=(), settings="", env=None, rabbitmq=None):
        """With a running `rabbitmq`, the worker may only read the input and write alerts."""
        super().__init__()
        self.folder, self.bundle, self.sent = folder, bundle, []
        self.broker = rabbitmq or Mosquitto(folder, DEEP_QUEUE + "persistence true\n")
        self._own_broker = None if rabbitmq else self.broker
        self.redis = Redis(folder, *redis) if store == "redis" else None
        self.receiver, self.bystander = Receiver(), Receiver()
        self.to_broker = self.enter_context(Proxy(self.broker.port))
        self.store_url = store_url = str(folder / "state.db")
        if self.redis:
            self.to_redis = self.enter_context(Proxy(self.redis.port))
            self.store_url, store_url = self.redis.url, f"redis://127.0.0.1:{self.to_redis.port}"
        hooks = f'{{url = "{self.receiver.url}", timeout = 5}}, {{url = "{self.bystander.url}"}}'
        (folder / "wearline.toml").write_text(f"webhook = [{hooks}]\n{settings}")
        self._arguments = ["--model", bundle, "--store", store_url, "-c", folder / "wearline.toml"]
        port = self.to_broker.port
        self._arguments += [
            "--mqtt",
            rabbitmq.url_of("least", port) if rabbitmq else f"mqtt://127.0.0.1:{port}",
        ]
        self.worker = self.new_worker(env)
        self.script = history.messages(*((1000, 50) if LONG else (150, 10)))
        self.third = 333 if LONG else 50

    def new_worker(self, env=None):
        return Worker(self.folder, *self._arguments, env=env)

    def __enter__(self):
        with ExitStack() as started:
            started.callback(self.close)
            for part in filter(
                None, (self._own_broker, self.redis, self.receiver, self.bystander, self.worker)
            ):
                self.enter_context(part)
            self.store = self.enter_context(closing(open_store(Settings(store=self.store_url), create=False)))
            started.pop_all()
        return self

    def feed(self, count=None):
        """Publish the history's next messages, a third of it by default. Returns once the broker has them."""
        payloads = [payload for _, payload in zip(range(count or self.third), self.script, strict=False)]
        publish(self.broker.url, payloads, history.TOPIC)
        self.sent += payloads

    def problems(self):
        """What /readyz says is wrong, by part. The worker must count as alive all the while."""
        assert http(self.worker.url + "/healthz")[0] == 200, self.worker.log[-3000:]
        status, body = http(self.worker.url + "/readyz")
        problems = json.loads(body)["problems"]
        assert status == (503 if problems else 200)
        return problems

    def suffer(self, part):
        """Wait for health to blame the part, and see that it goes on doing so."""
        began = time.monotonic()
        wait_for(lambda: part in self.problems(), lambda: f"{part} to be unready:\n{self.worker.log[-3000:]}")
        noticed = time.monotonic()
        report(f"unready after {noticed - began:.1f} s: {self.problems().get(part)}")
        while time.monotonic() < noticed + OUTAGE + 1:
            assert part in self.problems()
            time.sleep(0.25)

    def settle(self):
        """Wait until all that was sent is committed, and the worker is ready."""
        newest = rfc3339(history.START + len(self.sent))

        def caught_up():
            assert self.worker.process.poll() is None, self.worker.log[-3000:]
            status, body = http(self.worker.url + "/api/machines/pump-1")
            return status == 200 and json.loads(body)["time"] == newest and not self.problems()

        wait_for(caught_up, lambda: f"the worker to catch up:\n{self.worker.log[-3000:]}", 300, every=0.2)

    def drain(self):
        sinks = ("log", "mqtt", "webhook", "webhook-2")
        wait_for(
            lambda: not any(self.store.count(OUTBOX + sink) for sink in sinks),
            lambda: f"the outboxes to drain:\n{self.worker.log[-3000:]}",
            300,
            every=0.2,
        )

    def finish(self):
        """Send the rest, and hold the worker to `replay`."""
        mended = time.monotonic()
        wait_for(lambda: not self.problems(), lambda: f"the worker to recover:\n{self.worker.log[-3000:]}")
        recovery = time.monotonic() - mended
        self.feed(10**9)
        self.settle()
        forecasts = self.worker.forecasts()
        expected = history.Replayed(self.bundle, self.sent)
        wait_for(
            lambda: len({(a["id"], a["status"]) for a in self.bystander.accepted}) >= len(expected.alerts)
        )
        self.drain()
        assert self.worker.stop() == 0
        assert "Traceback" not in self.worker.log
        expected.check_store(self.store)
        expected.check_forecasts(forecasts)
        for receiver in (self.receiver, self.bystander):
            expected.check_alerts(receiver.accepted)
        repeats = len(self.receiver.accepted) - len(expected.alerts)
        report(
            f"ready {recovery:.1f} s after the fault ended; {expected.readings:,} readings equal replay; "
            f"{len(expected.alerts):,} alert changes delivered, with {repeats} repeats"
        )
        return expected
