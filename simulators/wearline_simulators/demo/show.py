"""Putting the demo on. The worker has the main thread, as in `wearline run`, and the plant has another."""

import errno
import os
import secrets
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from math import inf
from pathlib import Path

import paho.mqtt.client as paho
from msgspec.structs import replace
from paho.mqtt.enums import CallbackAPIVersion
from rich.console import Console

from wearline.config.settings import (
    MqttSettings,
    PolicySettings,
    Settings,
    SignalSettings,
    host_and_port,
    redact,
)
from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.formats.wearline import encode
from wearline.mqtt.endpoint import address, configure
from wearline.mqtt.publisher import Publisher
from wearline.runtime.assembly import Assembly
from wearline.runtime.worker import run_worker
from wearline.web.access import local_url
from wearline_simulators.demo import MODEL, seals
from wearline_simulators.demo.broker import HOST, embedded_broker
from wearline_simulators.demo.plant import FAILURE_COST, LEAD_TIME, PLANNED_COST, Items, Plant
from wearline_simulators.demo.screen import Screen, verdict
from wearline_simulators.demo.watch import News, Watch
from wearline_simulators.publishing import FLEET_TOPIC, Stamps
from wearline_simulators.pumps import STEP

BROKER_PORT, PAGE_PORT = 1883, 8470
_PATIENCE = 10.0  # seconds that the pumps wait for the worker to score a step
_FRAME = 0.1
_PAST_AT_ONCE = 125  # steps in a message
_SEAL_ALARM = 72.0  # °C, which a dry seal stays under: only `changed` tells of it


@dataclass(frozen=True)
class Options:
    duration: float | None
    listen: str | None
    mqtt: str | None
    store: str | None
    speed: float  # simulated hours a second
    seed: int


def run_demo(options: Options) -> None:
    plant, console = Plant(options.seed), Console(highlight=False)
    with ExitStack() as stack:
        stack.enter_context(_terminate_as_interrupt())
        settings = _prepare(options, stack)
        publisher = stack.enter_context(Publisher(settings.mqtt))
        stack.callback(_forget_session, settings.mqtt)
        watch = stack.enter_context(Watch(settings.mqtt, plant.pumps.names))
        show = _Show(options, plant, Screen(plant, console), watch, publisher)
        with ThreadPoolExecutor(1) as pool:
            playing: list[Future[None]] = []
            attached = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN

            def begin(worker: Assembly) -> None:
                if attached:  # to a worker it means "reload", but the demo must go with its terminal
                    signal.signal(signal.SIGHUP, lambda number, frame: show.over.set())
                playing.append(pool.submit(show.play, worker))

            try:
                _run_worker(settings, begin, any_port=options.listen is None)
            finally:
                show.over.set()
        playing[0].result()
    print("\n" + verdict(plant))


def _run_worker(settings: Settings, begin: Callable[[Assembly], None], any_port: bool) -> None:
    """Only binding a port tells whether it is free: another demo could take it just after a check."""
    try:
        run_worker(settings, started=begin)
    except WearlineError as error:
        if not (any_port and getattr(error.__cause__, "errno", None) == errno.EADDRINUSE):
            raise
        run_worker(replace(settings, listen=f"{HOST}:0"), started=begin)


class _Show:
    """Runs the plant a step at a time, and keeps the screen up to date."""

    def __init__(self, options: Options, plant: Plant, screen: Screen, watch: Watch, publisher: Publisher):
        self._options, self._plant, self._screen = options, plant, screen
        self._watch, self._publisher = watch, publisher
        self._deadline, self._drawn = inf, 0.0
        self.over = threading.Event()

    def play(self, worker: Assembly) -> None:
        try:
            worker.pipeline.on_commit(self._watch.on_commit)
            with self._screen:
                self._screen.introduce(_page(worker), _command(worker.settings.mqtt))
                self._wait(lambda: not worker.health.problems and self._watch.subscribed.is_set())
                self._deadline = time.monotonic() + (self._options.duration or inf)
                self._run_plant(worker)
                self._screen.draw(self._watch.forecasts)
        finally:
            worker.health.stop.set()

    def _run_plant(self, worker: Assembly) -> None:
        stamps, interval = Stamps(), STEP / self._options.speed
        # A store that was used before may hold readings from a moment ago, and the past must follow those.
        self._tell_the_past(stamps.next(), 0.0 if self._options.store else interval)
        due = time.monotonic()

        def is_due() -> bool:
            return time.monotonic() >= due

        while not worker.health.stop.is_set() and not self._ended():
            self._send(self._plant.step(stamps.next()))
            due = max(due + interval, time.monotonic())
            self._wait(is_due)

    def _tell_the_past(self, now: float, interval: float) -> None:
        """Of its alerts, only those that are still open are news."""
        steps = self._plant.history(now, interval)
        for start in range(0, len(steps), _PAST_AT_ONCE):
            sent = list(chain.from_iterable(steps[start : start + _PAST_AT_ONCE]))
            self._screen.plot(sent)
            answered = self._publish(sent)
            while not (answered() or self._ended()):
                time.sleep(0.005)
        heard = self._take_news()
        ended = {news.id for news in heard if isinstance(news, Alert) and news.status == "resolved"}
        self._pass_on(news for news in heard if not (isinstance(news, Alert) and news.id in ended))

    def _send(self, sent: Items) -> None:
        """Simulated time stands still until the worker has answered, so a slow computer breaks no pumps."""
        if sent:
            self._screen.see(sent)
            self._wait(self._publish(sent))

    def _publish(self, sent: Items) -> Callable[[], bool]:
        """Returns a test of whether the worker has answered, or has had time enough."""
        self._publisher.publish(FLEET_TOPIC, encode(sent))
        newest, give_up = max(item.time for item in sent), time.monotonic() + _PATIENCE
        return lambda: self._watch.caught_up(newest) or time.monotonic() > give_up

    def _take_news(self) -> list[News]:
        return [self._watch.news.popleft() for _ in range(len(self._watch.news))]

    def _pass_on(self, heard: Iterable[News]) -> None:
        for news in heard:
            self._screen.report(news)
            if isinstance(news, Alert):
                self._plant.hear(news)
            elif isinstance(news, Event):
                self._plant.follow(news)

    def _wait(self, until: Callable[[], bool]) -> None:
        while True:
            done = until() or self._ended()
            self._pass_on(self._take_news())
            if done:
                return
            if time.monotonic() > self._drawn + _FRAME:
                self._screen.draw(self._watch.forecasts)
                self._drawn = time.monotonic()
            time.sleep(0.005)

    def _ended(self) -> bool:
        return self.over.is_set() or time.monotonic() >= self._deadline


def _prepare(options: Options, stack: ExitStack) -> Settings:
    """Start what the user did not bring: a broker and a store."""
    listen = options.listen or f"{HOST}:{PAGE_PORT}"
    is_local = host_and_port(listen, "--listen")[0] in (HOST, "localhost", "::1")
    url = options.mqtt or f"mqtt://{HOST}:{stack.enter_context(embedded_broker(BROKER_PORT))}"
    store = options.store
    if store is None:
        store = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wearline-")), "demo.db"))
    client_id = f"wearline-demo-{secrets.token_hex(4)}"
    return Settings(
        model=MODEL,
        store=store,
        listen=listen,
        # Others may look at a page that can show nothing but our own pumps. On loopback it takes actions too.
        no_token=not (is_local or options.mqtt or options.store),
        signals={seals.SIGNAL: SignalSettings(alarm_above=_SEAL_ALARM)},
        mqtt=MqttSettings(url=url, client_id=client_id, protocol="3.1.1"),
        policy=PolicySettings(planned_cost=PLANNED_COST, failure_cost=FAILURE_COST, lead_time=LEAD_TIME),
    )


def _forget_session(settings: MqttSettings) -> None:
    """Or a broker that outlives us would go on queueing messages for the demo's worker."""
    client = configure(paho.Client(CallbackAPIVersion.VERSION2, settings.client_id), settings)
    with suppress(OSError):
        client.connect(*address(settings))
        client.loop(2)
        client.disconnect()


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """So that we clean up even before the worker takes the signals over."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _page(worker: Assembly) -> str:
    host, _ = host_and_port(worker.settings.listen, "--listen")
    return local_url(host, worker.health.port) + "/"


def _command(settings: MqttSettings) -> list[str]:
    """It names our own program in full, since another terminal may not have it on its path."""
    script = Path(sys.executable).with_name("wearline")
    program = [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-m", "wearline"]
    return [
        f"{shlex.join([*program, 'simulate', '--mqtt', redact(settings.url or '')])} \\",
        """--send '{"machine":"my-pump","meter":1500,"values":{"load":75,""",
        """"vibration":5.5,"temperature":71,"current":43,"pressure":6,"flow":147}}'""",
    ]
