"""Listening without consequences: what live topics decode to, and what the models would lack."""

import difflib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from math import isfinite, isnan

from wearline.config.settings import Settings
from wearline.core.age.log import Entry
from wearline.core.errors import WearlineError
from wearline.core.events import Attributes, Event, Reading
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import rfc3339
from wearline.core.layout import unit_seconds
from wearline.formats.decoded import Decoded
from wearline.formats.rounds import METER
from wearline.formats.sparkplug_births import births_only
from wearline.formats.tags import Tag
from wearline.models.catalog import entries, load_catalog
from wearline.mqtt.broker import Broker
from wearline.mqtt.router import Message, Router
from wearline.mqtt.source import MqttSource
from wearline.stores import open_store
from wearline.stores.contract import MEMORY
from wearline.vitals.health import Health

_LINES = 40  # readings, events and rejections shown as they come
_LISTED = 12  # names in one list
_TRACKED = 1_000_000  # pairs of a machine and a signal


def dry_run(
    settings: Settings,
    attributes: Mapping[str, Attributes],
    tags: Mapping[str, Tag],
    seconds: float,
    say: Callable[[str], None],
) -> None:
    """It has a throwaway session of its own, publishes nothing and only reads the store."""
    if not settings.mqtt.url:
        raise WearlineError("a dry run listens to MQTT: pass --mqtt mqtt://HOST:PORT")
    catalog = load_catalog(settings) if entries(settings) else []
    router = Router.of(settings, tags, _births(settings))
    survey = Survey(Fleet([served.component for served in catalog], attributes), lambda x: say(_printable(x)))
    broker = Broker(settings.mqtt, max_message=settings.limits.message_bytes)
    health, stop, deadline = Health(), threading.Event(), None

    def handle(messages: list[Message], received: float) -> None:
        survey.messages += len(messages)
        for one in [[message] for message in messages] or [[]]:
            survey.take(router.decode(one))

    def tick(listening_since: float) -> float:
        nonlocal deadline
        problem = health.problems.get("source")
        if deadline is None and problem not in (None, "starting"):
            raise WearlineError(problem)
        if deadline is None and problem is None:
            deadline = time.monotonic() + seconds
            say(f"Dry run for {seconds:g} seconds; Ctrl-C ends it sooner. Nothing is stored or published.")
        if deadline and time.monotonic() > deadline:
            stop.set()
        return 0.1

    with suppress(KeyboardInterrupt):
        source = MqttSource(broker, router.filters, health)
        source.run(handle, router.ticking(handle, tick), stop)
    survey.take(router.flush())
    for line in survey.summary(router):
        say(_printable(line))


def _births(settings: Settings) -> dict[bytes, bytes]:
    """A Sparkplug node tells its aliases once, and a worker may have heard it."""
    if any(topic.format == "sparkplug" for topic in settings.mqtt.topics):
        with suppress(WearlineError), closing(open_store(settings, create=False)) as store:
            return births_only(pair for chunk in store.scan(MEMORY) for pair in chunk)
    return {}


class Survey:
    def __init__(self, fleet: Fleet, say: Callable[[str], None]) -> None:
        self._fleet, self._say = fleet, say
        self.messages = self._readings = self._events = self._tracked = 0
        self._usable: dict[str, dict[str, bool]] = {}  # by machine and signal: whether it was ever a number
        self._told: dict[str, dict[str, float | str]] = {}  # attributes from events, by machine
        self._reasons: Counter[str] = Counter()
        self._shown: set[object] = set()

    def take(self, decoded: Decoded) -> None:
        for item in decoded.items:
            if isinstance(item, Reading):
                self._reading(item)
            else:
                self._event(item)
        for source, reason, _ in decoded.rejected:
            self._reasons[
                reason if reason in self._reasons or len(self._reasons) < _LINES else "other reasons"
            ] += 1
            self._show(reason, f"rejected  {source}: {reason}")

    def _reading(self, reading: Reading) -> None:
        self._readings += 1
        values = {name: x for name, x in ((METER, reading.meter), *reading.values.items()) if not isnan(x)}
        if self._tracked < _TRACKED:
            usable = self._usable.setdefault(reading.machine, {})
            self._tracked += len(values.keys() - usable.keys()) + (not usable)
            usable |= {name: isfinite(x) or usable.get(name, False) for name, x in values.items()}
        if len(self._shown) <= _LINES:
            words = _some(f"{name}={x:g}" if isfinite(x) else f"{name}=BAD" for name, x in values.items())
            moment = "no time" if isnan(reading.time) else rfc3339(reading.time)
            self._show(
                (reading.machine, frozenset(values)), f"reading   {reading.machine}  {moment}  {words}"
            )

    def _event(self, event: Event) -> None:
        self._events += 1
        if event.attributes and len(self._told) < _TRACKED // 100:
            self._told.setdefault(event.machine, {}).update(Entry.of(event).attributes)
        details = [event.kind, event.component or "", _some(f"{k}={v}" for k, v in event.attributes.items())]
        self._show((event.machine, *details), f"event     {event.machine}  {' '.join(filter(None, details))}")

    def _show(self, key: object, line: str) -> None:
        """Each kind of line once."""
        if key not in self._shown and len(self._shown) <= _LINES:
            self._shown.add(key)
            self._say(line if len(self._shown) <= _LINES else "… and more, which the summary counts")

    def summary(self, router: Router) -> Iterator[str]:
        rejected = self._reasons.total()
        yield (
            f"\nMessages: {self.messages:,}. Readings: {self._readings:,}. Events: {self._events:,}. "
            f"Rejected: {rejected:,}."
        )
        if not self.messages:
            yield f"Nothing arrived on {', '.join(router.filters)}: check the topics, or listen longer (--duration)."
        for reason, count in self._reasons.most_common(_LISTED):
            yield f"  {count:,} × {reason}"
        if router.routes.unmatched:
            yield f"Topics that fit no pattern: {_some(router.routes.unmatched)}"
        if unlisted := [tag for mapper in router.routes.mappers for tag in mapper.unlisted]:
            yield f"Tags that map to no machine or signal: {_some(unlisted)}"
        if self._usable:
            yield f"Machines ({len(self._usable):,}): {_some(sorted(self._usable))}"
        heard = {name for signals in self._usable.values() for name in signals}
        if not self._fleet.tables:
            yield f"Signals: {_some(sorted(heard)) or 'none'}. Pass --model to compare them with a model's."
            return
        spare = sorted(heard - {METER, *self._fleet.signals})
        yield from self._gaps(spare)
        if spare:
            yield f"Signals that no model reads: {_some(spare)}"

    def _gaps(self, spare: list[str]) -> Iterator[str]:
        routes = {
            machine: self._fleet.route(machine, self._told.get(machine)).values() for machine in self._usable
        }
        if unserved := [machine for machine, serving in routes.items() if not serving]:
            yield f"Machines that no component serves: {_some(unserved)}"
        for component in self._fleet.components:
            layout = component.model.layout
            machines = [name for name, serving in routes.items() if any(one is component for one in serving)]
            optional = {s.name for s in layout.signals if not s.used or s.role == "attribute"}
            needed = [name for name in layout.inputs if name not in optional]
            needed += [METER] * (unit_seconds(layout.unit) is None)
            gaps = [line for name in needed if (line := self._gap(name, machines, spare))]
            if machines and METER not in needed and not any(METER in self._usable[m] for m in machines):
                gaps.append("  no meter arrives, so age will be elapsed time")
            verdict = "no machine was heard" if not machines else "" if gaps else "every signal arrives"
            yield f"The model of {component.name}: {verdict}".rstrip()
            yield from gaps

    def _gap(self, name: str, machines: list[str], spare: list[str]) -> str | None:
        lacking = [machine for machine in machines if name not in self._usable[machine]]
        bad = [machine for machine in machines if self._usable[machine].get(name) is False]
        if len(lacking) == len(machines):
            return f"  {name} never arrived{_hint(name, spare)}"
        problems = [f"never arrived from {_some(lacking)}"] * bool(lacking)
        problems += [f"was never a good number from {_some(bad)}"] * bool(bad)
        return f"  {name} {', and '.join(problems)}" if problems else None


def _hint(name: str, spare: list[str]) -> str:
    theirs = {other.casefold(): other for other in spare}
    for close in difflib.get_close_matches(name.casefold(), theirs, 1, 0.5):
        key = name if name == METER else f'signals."{name}"'
        return f'; if it is {theirs[close]}, give its topic {key} = "{theirs[close]}"'
    return ""


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_LISTED]) + (
        f" and {len(listed) - _LISTED:,} more" if len(listed) > _LISTED else ""
    )


def _printable(line: str) -> str:
    """A plant's text must not steer the terminal."""
    start = "\n" * line.startswith("\n")
    return start + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.removeprefix("\n"))
