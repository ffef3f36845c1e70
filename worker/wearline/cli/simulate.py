import os
import shlex
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from wearline.cli._files import file_options
from wearline.cli._numbers import Finite
from wearline.cli._options import PATH, config_option, kafka_option, mqtt_option, settings_from

if TYPE_CHECKING:
    from wearline.config.settings import Settings
    from wearline.core.events import Batch
    from wearline_simulators.scenario import Scenario

_FILE_STEPS = 1000
_RATE, _PUMP_RATE = 1000, 5  # readings a second: in all, and from one pump
_FORMATS = ("wearline", "value", "json", "telegraf", "thingsboard", "opcua", "sparkplug")
_FLEET = ("--machines", "--signals", "--steps", "--seed", "--faults", "--fault-scale")
_LIVE = ("--rate", "--duration", "--pack", "--format")
_RECORDED = ("--readings", "--events")
_CONFLICTS = {
    "--out": ("--mqtt", "--kafka", "--send", *_LIVE, *_RECORDED),
    "--send": (*_FLEET, *_LIVE, *_RECORDED),
    "--kafka": ("--mqtt",),
    "--readings": _FLEET,
    "--events": _FLEET,
}


@click.command()
@click.option("--out", type=PATH, metavar="DIR", help="Write readings.csv and events.csv for training.")
@mqtt_option
@kafka_option
@click.option(
    "--machines", "pumps", type=click.IntRange(1, 2_000_000), default=20, metavar="N", help="[default: 20]"
)
@click.option(
    "--signals",
    "width",
    type=click.IntRange(1, 2000),
    default=6,
    metavar="N",
    help="In a reading.  [default: 6]",
)
@click.option(
    "--steps",
    type=click.IntRange(1, 50_000),
    metavar="N",
    help="Readings from each pump, 8 running hours apart.  [default: 1000 for files, else no end]",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks other pumps.")
@click.option(
    "--faults",
    multiple=True,
    metavar="A,B",
    help="all, or any of missing, frozen, out-of-range, bad-quality, spikes, dropouts, silence, idle, "
    "meter-reset, rollover, late-orders, repeated-orders.",
)
@click.option(
    "--fault-scale", type=Finite(0), default=1, metavar="X", help="Makes faults X times as frequent."
)
@click.option(
    "--rate",
    type=Finite(0),
    metavar="N",
    help="Readings a second; 0 is flat out.  [default: 5 a pump, up to 1000; 1000 for a file]",
)
@click.option("--duration", type=Finite(0, min_open=True), metavar="SECONDS", help="When to stop publishing.")
@click.option(
    "--pack", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Readings in one message."
)
@click.option("--format", type=click.Choice(_FORMATS), default="wearline", help="The MQTT payload.")
@click.option("--send", metavar="JSON", help="Publish this one message instead.")
@click.option("--readings", type=PATH, help="Play this recorded table instead.")
@click.option("--events", type=PATH, help="The recording's installations, replacements and failures.")
@file_options
@config_option
def command(**options: Any) -> None:
    """Simulate pumps, or play a recording, to a broker or to training files."""
    given = _check_flags()
    settings = settings_from(options)
    if options["out"]:
        _write(options["out"], _scenario(options), options["steps"] or _FILE_STEPS)
        return
    settings = _one_broker(settings, given)
    if options["send"] is not None:
        _send_one(settings, os.fsencode(options["send"]))
    elif options["readings"] or options["events"]:
        from wearline.api.keywords import settings_of
        from wearline.files.history import read_history

        files = settings_of({**options, "config": settings}).files
        history = read_history(options["readings"], options["events"], None, files)
        _publish(settings, [history.batch], _RATE, options)
    else:
        usual = min(_PUMP_RATE * options["pumps"], _RATE)
        _publish(settings, _scenario(options).live(options["steps"]), usual, options)


def _check_flags() -> set[str]:
    """Refuse flags that would have no effect. Returns those on the command line."""
    context = click.get_current_context()
    given = {
        parameter.opts[-1]
        for parameter in context.command.params
        if context.get_parameter_source(parameter.name or "") == ParameterSource.COMMANDLINE
    }
    for flag in given & _CONFLICTS.keys():
        if clashes := given.intersection(_CONFLICTS[flag]):
            raise click.UsageError(f"{flag} does not go with {min(clashes)}")
    if "--fault-scale" in given and "--faults" not in given:
        raise click.UsageError("--fault-scale needs --faults")
    return given


def _one_broker(settings: "Settings", given: set[str]) -> "Settings":
    from msgspec.structs import replace

    if "--mqtt" in given:
        return replace(settings, kafka=replace(settings.kafka, brokers=None))
    if not (settings.mqtt.url or settings.kafka.brokers):
        raise click.UsageError("say where to: --mqtt URL, --kafka HOST:PORT or --out DIR")
    return settings


def _scenario(options: dict[str, Any]) -> "Scenario":
    from wearline_simulators.scenario import Scenario, parse_faults

    faults = parse_faults(options["faults"])
    return Scenario(options["pumps"], options["width"], options["seed"], faults, options["fault_scale"])


def _write(folder: Path, scenario: "Scenario", steps: int) -> None:
    from wearline_simulators.faults import ROLLOVER
    from wearline_simulators.training_files import EVENTS, READINGS, write_files

    readings, events = write_files(folder, scenario.history(steps))
    counts = Counter(event.kind for event in events) + Counter(readings=readings)
    train = ["--readings", str(folder / READINGS), "--events", str(folder / EVENTS), "--conditions", "load"]
    train += ["--running", "load"] * ("idle" in scenario.faults)
    train += ["--rollover", str(ROLLOVER)] * ("rollover" in scenario.faults)
    click.echo(f"Wrote {_tally(counts)} to {folder}. To train on them:")
    click.echo(f"  wearline train {shlex.join(train)} --out model")


def _send_one(settings: "Settings", payload: bytes) -> None:
    from wearline.core.errors import WearlineError
    from wearline.mqtt.router import Router
    from wearline_simulators.publishing import Packer, connect

    decoded = Router().decode([("wearline/in/simulator", payload, False)])
    if decoded.rejected or not decoded.items:
        reason = decoded.rejected[0].reason if decoded.rejected else "it is empty"
        raise WearlineError(f"--send: a worker would reject this: {reason}")
    with connect(settings) as send:
        send(messages := Packer(1, bool(settings.kafka.brokers))(decoded.items))
    for place, _ in messages:
        click.echo(f"Published {'with the key' if settings.kafka.brokers else 'on'} {place}")


def _publish(settings: "Settings", batches: Iterable["Batch"], usual: float, options: dict[str, Any]) -> None:
    from wearline_simulators.publishing import Encode, Packer, connect, play

    kafka, rate = bool(settings.kafka.brokers), usual if options["rate"] is None else options["rate"]
    encoder: Encode = Packer(options["pack"], kafka)
    if (name := options["format"]) != "wearline":
        from wearline_simulators.payloads import Encoder, settings_text

        if kafka or options["pack"] > 1:
            raise click.UsageError(f"--format {name} does not go with {'Kafka' if kafka else '--pack'}")
        encoder = Encoder(name).encode
        click.echo(f"The worker needs this in its wearline.toml:\n\n{settings_text(name)}", err=True)
    with connect(settings) as send, _stopper(options["duration"]) as stopped:
        pace = f"{rate:,g} readings a second" if rate else "flat out"
        click.echo(f"Publishing {pace}. Ctrl-C stops it.", err=True)
        started = time.monotonic()
        counts = play(batches, encoder, send, rate, stopped)
    click.echo(f"Published {_tally(counts)} in {time.monotonic() - started:.1f} seconds.")


@contextmanager
def _stopper(duration: float | None) -> Iterator[Callable[[], bool]]:
    """The first signal lets what was sent be confirmed; a second one aborts."""
    deadline = time.monotonic() + (duration or inf)

    def stop(number: int, frame: object) -> None:
        nonlocal deadline
        deadline = -inf
        signal.signal(number, signal.default_int_handler)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: time.monotonic() >= deadline
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _tally(counts: Counter[str]) -> str:
    events = [f"{count:,} {kind}" for kind, count in sorted(counts.items()) if kind != "readings"]
    return f"{counts['readings']:,} readings" + (f" and events ({', '.join(events)})" if events else "")
