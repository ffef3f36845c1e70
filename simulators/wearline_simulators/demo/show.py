"""Putting the demo on. The worker has the main thread, as in `wearline run`, and the plant has another."""

import os
import secrets
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from rich.console import Console

from wearline.config.settings import MqttSettings, PolicySettings, Settings, host_and_port, redact
from wearline.core.alerts import Alert
from wearline.core.events import Event, Reading
from wearline.formats.wearline import encode
from wearline.mqtt.connection import Publisher, address, configure
from wearline.runtime.assembly import Assembly
from wearline.runtime.worker import run_worker
from wearline_simulators.demo import MODEL
from wearline_simulators.demo.broker import HOST, bind, embedded_broker
from wearline_simulators.demo.plant import FAILURE_COST, LEAD_TIME, PLANNED_COST, Plant
from wearline_simulators.demo.screen import Screen, verdict
from wearline_simulators.demo.watch import Watch
from wearline_simulators.publishing import FLEET_TOPIC, Stamps
from wearline_simulators.pumps import STEP

BROKER_PORT, PAGE_PORT = 1883, 8470
_PATIENCE = 10.0  # seconds that the pumps wait for the worker to score a step
_FRAME = 0.1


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
        watch = stack.enter_context(Watch(settings.mqtt, plant.pumps.names[-1]))
        show = _Show(options, plant, Screen(plant, console), watch, publisher)
        with ThreadPoolExecutor(1) as pool:
            playing: list[Future[None]] = []
            attached = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN

            def begin(worker: Assembly) -> None:
                if attached:  # to a worker it means "reload", but the demo must go with its terminal
                    signal.signal(signal.SIGHUP, lambda number, frame: show.over.set())
                playing.append(pool.submit(show.play, worker))

            try:
                run_worker(settings, started=begin)
            finally:
                show.over.set()
        playing[0].result()
    print("\n" + verdict(plant))


class _Show:
    def __init__(self, options: Options, plant: Plant, screen: Screen, watch: Watch, publisher: Publisher):
        self._options, self._plant, self._screen = options, plant, screen
        self._watch, self._publisher = watch, publisher
        self._deadline, self._drawn = inf, 0.0
        self.over = threading.Event()

    def play(self, worker: Assembly) -> None:
        try:
            worker.pipeline.on_commit(self._watch.on_commit)
            with self._screen:
                self._screen.introduce(_page(worker.settings.listen), _command(worker.settings.mqtt))
                self._wait(lambda: not worker.health.problems and self._watch.subscribed.is_set())
                self._deadline = time.monotonic() + (self._options.duration or inf)
                self._run_plant(worker)
                self._screen.draw(self._watch.forecasts)
        finally:
            worker.health.stop.set()

    def _run_plant(self, worker: Assembly) -> None:
        stamps, interval = Stamps(), STEP / self._options.speed
        self._send(self._plant.history(stamps.next()))
        due = time.monotonic()

        def is_due() -> bool:
            return time.monotonic() >= due

        while not worker.health.stop.is_set() and not self._ended():
            self._send(self._plant.step(stamps.next()))
            due = max(due + interval, time.monotonic())
            self._wait(is_due)

    def _send(self, sent: list[Reading | Event]) -> None:
        """Simulated time stands still until the worker has answered, so a slow computer breaks no pumps."""
        self._publisher.publish(FLEET_TOPIC, encode(sent))
        self._screen.see(sent)
        newest, give_up = max(item.time for item in sent), time.monotonic() + _PATIENCE
        self._wait(lambda: self._watch.caught_up(newest) or time.monotonic() > give_up)

    def _wait(self, until: Callable[[], bool]) -> None:
        while True:
            done = until() or self._ended()
            while self._watch.news:
                news = self._watch.news.popleft()
                self._screen.report(news)
                if isinstance(news, Alert):
                    self._plant.hear(news)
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
    url = options.mqtt
    host, page_port = host_and_port(options.listen or f"{HOST}:{PAGE_PORT}", "--listen")
    if url is None:
        port = stack.enter_context(embedded_broker(BROKER_PORT))
        url = f"mqtt://{HOST}:{port}"
        if port != BROKER_PORT and not options.listen:
            page_port = 0  # whoever has the broker's port may be a demo about to take the page's too
    listen = options.listen
    if listen is None or not page_port:
        with bind(page_port) as probe:
            listen = _join(host, probe.getsockname()[1])
    store = options.store
    if store is None:
        store = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wearline-")), "demo.db"))
    client_id = f"wearline-demo-{secrets.token_hex(4)}"
    return Settings(
        model=MODEL,
        store=store,
        listen=listen,
        no_token=not (options.mqtt or options.store),  # then the page can show nothing but our own pumps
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


def _page(listen: str) -> str:
    host, port = host_and_port(listen, "--listen")
    return f"http://{_join(HOST if host == '0.0.0.0' else host, port)}/"


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _command(settings: MqttSettings) -> list[str]:
    """It names our own program in full, since another terminal may not have it on its path."""
    script = Path(sys.executable).with_name("wearline")
    program = [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-m", "wearline"]
    return [
        f"{shlex.join([*program, 'simulate', '--mqtt', redact(settings.url or '')])} \\",
        """--send '{"machine":"my-pump","meter":1500,"values":{"load":75,""",
        """"vibration":5.5,"temperature":71,"current":43,"pressure":6,"flow":147}}'""",
    ]
