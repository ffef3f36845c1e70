import logging
import re
import shlex
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import isfinite, isnan, nan
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._numbers import Finite
from wearline.cli._options import (
    choose_broker,
    config_option,
    kafka_option,
    mqtt_option,
    settings_from,
    typed,
)
from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.core.events import Event
    from wearline.runtime.replies import Reply

_KINDS = ("installed", "replaced", "failed", "retired", "inspected", "retracted")
_TEXTS = ("mode", "note", "by")


@click.command()
@click.argument("event", type=click.Choice(_KINDS, case_sensitive=False))
@click.argument("machine")
@click.option("--component", metavar="NAME", help="The part, if the machine has several.")
@click.option(
    "--at",
    "--time",
    metavar="TIME",
    help="When it happened, like 2026-03-01T14:30; in this computer's zone unless it states one.  [default: now]",
)
@click.option("--meter", type=float, help="The machine's meter at that moment.")
@click.option("--attribute", "attributes", multiple=True, metavar="NAME=VALUE", help="Of the new part.")
@click.option("--mode", metavar="TEXT", help="How it failed, for `failed`.")
@click.option("--note", metavar="TEXT", help="Anything worth keeping, such as a work order's number.")
@click.option("--by", metavar="NAME", help="Who records it.")
@click.option(
    "--wait",
    type=Finite(0, 3600),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="For a worker's answer. With 0, only the broker confirms.",
)
@mqtt_option
@kafka_option
@config_option
def command(wait: float, **options: Any) -> None:
    """Enter an installation, replacement, failure, inspection or retirement, or take one back.

    \b
      wearline record replaced pump-7 --mqtt mqtt://localhost
      wearline record failed pump-7 --component seal --mode leak --at 2026-03-01T14:30 -c wearline.toml
      wearline record inspected pump-7 --note "No play in the bearing" -c wearline.toml
      wearline record retracted pump-7 --component seal --at 2026-03-01T14:30 -c wearline.toml
    """
    from wearline.runtime.recording import Deaf, send_to_kafka, send_to_mqtt

    log = logging.getLogger("wearline")
    click.get_current_context().call_on_close(partial(log.setLevel, log.level))
    log.setLevel(logging.ERROR)
    event = _event(*(options.pop(x) for x in ("event", "machine", "component", "at", "meter", "attributes")))
    event = _with_texts(event, **{name: options.pop(name) for name in _TEXTS})
    if typed("mqtt") and typed("kafka"):
        raise WearlineError("pass either --mqtt or --kafka")
    choose_broker(options)
    settings = settings_from(options)
    if settings.kafka.brokers:
        where, fate = (
            f"Stored in the Kafka topic {settings.kafka.topic}",
            "A worker gets it when it catches up",
        )
        try:
            reply = send_to_kafka(settings.kafka, event, wait)
        except Deaf as problem:
            click.echo(f"No answer can be heard: {problem}", err=True)
            return _sent(event, where)
    elif settings.mqtt.url:
        where = "Handed to the broker"
        fate = "A worker that has listened here before gets it on its return; if there is none, it is lost"
        reply = send_to_mqtt(settings.mqtt, event, wait)
    else:
        raise WearlineError("no broker: pass --mqtt mqtt://HOST:PORT or --kafka HOST:PORT")
    if reply:
        _report(event, reply)
    elif wait:
        raise WearlineError(
            f"NOT confirmed: the broker took the event, but no worker answered within {wait:g} s. {fate}. "
            f"It is safe to send again as: {_words(event, event.kind)}"
        )
    else:
        _sent(event, where)


def _event(
    kind: Any, machine: str, component: str | None, at: str | None, meter: float | None, told: tuple[str, ...]
) -> "Event":
    from wearline.core.events import Event
    from wearline.formats.items import Malformed, to_attributes, to_meter, to_name

    if kind == "retracted" and at is None and meter is None:
        raise WearlineError("name the event to take back by its --at or --meter, as `record` printed them")
    if bad := [pair for pair in told if "=" not in pair]:
        raise WearlineError(f"--attribute must be NAME=VALUE, not {bad[0]!r}")
    time = nan if at is None and kind == "retracted" else _parse_time(at)
    try:
        attributes = to_attributes(
            {k.strip(): _number_or_text(v) for k, _, v in (x.partition("=") for x in told)}
        )
        name = None if component is None else to_name(component, "--component")
        return Event(to_name(machine), kind, time, to_meter(meter), name, attributes)
    except Malformed as error:
        raise WearlineError(str(error)) from None


def _with_texts(event: "Event", mode: str | None, note: str | None, by: str | None) -> "Event":
    from wearline.formats.items import MAX_TEXT

    if mode is not None and event.kind != "failed":
        raise WearlineError("--mode says how a part failed, so it goes only with `failed`")
    for name, text in zip(_TEXTS, (mode, note, by), strict=True):
        if len(text or "") > MAX_TEXT:
            raise WearlineError(f"--{name} may have at most {MAX_TEXT:,} characters")
    mode, note, by = (text and text.encode(errors="replace").decode() for text in (mode, note, by))
    return replace(event, mode=mode, note=note, by=by)


def _number_or_text(text: str) -> float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    return number if isfinite(number) and f"{number:.15g}" == text.removesuffix(".0") else text


def _parse_time(text: str | None) -> float:
    now = datetime.now(UTC)
    try:
        moment = now if text in (None, "now") else datetime.fromisoformat((text or "").strip().upper())
        moment = moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise WearlineError(
            f"--at must be like 2026-03-01, 2026-03-01T14:30 or 2026-03-01T13:30Z, not {text!r}"
        ) from None
    if moment > now:
        raise WearlineError(f"--at {text} is in the future: record an event once it has happened")
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000).timestamp()


def _when(time: float | None, meter: float | None) -> list[str]:
    words = []
    if time is not None and not isnan(time):
        words += [
            "--at",
            datetime.fromtimestamp(time, UTC).isoformat().replace("000+", "+").replace("+00:00", "Z"),
        ]
    if meter is not None and not isnan(meter):
        words += ["--meter", f"{meter:.15g}"]
    return words


def _words(event: "Event", kind: str) -> str:
    """A command to paste."""
    flags = (["--component", event.component] if event.component else []) + _when(event.time, event.meter)
    for name, value in event.attributes.items() if kind != "retracted" else ():
        flags += ["--attribute", f"{name}={value if isinstance(value, str) else format(value, '.15g')}"]
    for name in _TEXTS if kind != "retracted" else ():
        flags += [f"--{name}", text] if (text := getattr(event, name)) else []
    flags += _broker_flags()
    rest = [*flags, "--", event.machine] if event.machine.startswith("-") else [event.machine, *flags]
    return shlex.join(["wearline", "record", kind, *rest])


def _broker_flags() -> list[str]:
    """As they were typed, but for a password."""
    given, flags = click.get_current_context().params, []
    for name in filter(typed, ("mqtt", "kafka", "kafka_topic", "config")):
        value = re.sub(r":[^/]*@", "@", given[name]) if name == "mqtt" else str(given[name])
        flags += [f"--{name.replace('_', '-')}", value]
    return flags


def _sent(event: "Event", where: str) -> None:
    click.echo(
        f"{where}, but not confirmed by a worker: `wearline status` shows its effect, or why it was refused."
    )
    _show_undo(event)


def _show_undo(event: "Event") -> None:
    if event.kind != "retracted":
        click.echo(f"To take it back: {_words(event, 'retracted')}")


def _report(event: "Event", reply: "Reply") -> None:
    latest = "".join(
        f"\nThe latest event of {part.component} is: {part.latest[0]} {' '.join(_when(*part.latest[1:]))}"
        for part in reply.parts
        if part.latest
    )
    if reply.outcome == "refused":
        raise WearlineError(f"NOT applied: {reply.reason}.{latest}")
    if reply.outcome == "forwarded":
        return _sent(event, "Stored in Kafka by the bridge")
    start = "Applied" if reply.outcome == "applied" else "Already recorded"
    click.echo(f"{start}: {event.kind} {event.machine}{' (a new machine)' * reply.new}.")
    for part in reply.parts:
        click.echo(
            f"  {part.component}: " + ("retired" if part.age is None else f"age {part.age:,.6g} {part.unit}")
        )
    _show_undo(event)
