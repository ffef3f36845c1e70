import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._files import check_outputs, file_options, file_settings, history_options
from wearline.cli._options import PATH, config_option, settings_from
from wearline.core.errors import WearlineError
from wearline.core.layout import SECONDS

if TYPE_CHECKING:
    from datetime import datetime

    from wearline.files.attributes import Machines
    from wearline.history.lifetimes import Life, Lives

_DAY = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M"])
_OWN = ("machine", "component", "duration", "event", "entry")


@click.command()
@history_options
@click.option("--component", help="Only this component's lives.")
@click.option(
    "--unit",
    type=click.Choice(["meter", *SECONDS]),
    help="What age is counted in.  [default: meter if the events have one, else days]",
)
@click.option("--since", type=_DAY, metavar="DATE", help="Failures were recorded only from this date.")
@click.option("--until", type=_DAY, metavar="DATE", help="The end of the records.  [default: the last row]")
@click.option("--known-starts", is_flag=True, help="Leave out first lives instead of counting from meter 0.")
@click.option("--out", type=PATH, help="The CSV file to write.  [default: standard output]")
@config_option
@file_options
def command(
    component: str | None,
    unit: str | None,
    since: "datetime | None",
    until: "datetime | None",
    known_starts: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Turn events or work orders into a table of lives, for `analyze` and `train`."""
    from math import inf

    from wearline.files.history import read_history
    from wearline.files.report import log
    from wearline.files.times import zone_of
    from wearline.files.writing import replacing, write_csv
    from wearline.history.lifetimes import Window, find_lives, has_meters, with_meters

    settings = settings_from(options)
    check_outputs(settings, out)
    files, readings, events = file_settings(settings, options), options["readings"], options["events"]
    if not (events or files.work_orders):
        raise WearlineError("no events: pass --events, or list [[files.work_orders]] in the configuration")
    if since and until and since >= until:
        raise WearlineError("--since must be before --until")
    zone = zone_of(files.timezone or "UTC")
    window = Window(
        since.replace(tzinfo=zone).timestamp() if since else -inf,
        until.replace(tzinfo=zone).timestamp() if until else inf,
    )
    with replacing(out) if out else nullcontext(sys.stdout) as file:
        history = with_meters(read_history(readings, events, settings.machines, files))
        unit = unit or ("meter" if has_meters(history) else "days")
        if unit == "meter" and (since or until):
            raise WearlineError("--since and --until are dates, so count calendar time with --unit days")
        if unit != "meter" and any(event.meter > 0 for _, event in history.batch.events):
            why = "for the meter, give --unit meter" if has_meters(history) else "some events have no meter"
            log.warning(
                "ages are calendar %s, though a worker that is sent a meter counts by it: %s", unit, why
            )
        found = find_lives(history, unit == "meter", window, component, known_starts)
        _report(found, unit, bool(readings))
        write_csv(file, _rows(found.lives, SECONDS.get(unit, 1.0), history.attributes, bool(since)))
    if out:
        flags = "--duration duration --event event" + (" --entry entry" if since else "")
        flags += "" if unit == "meter" else f" --unit {unit}"
        log.info("wrote %s; read it with --lifetimes %s %s", out, out, flags)


def _rows(lives: "list[Life]", unit: float, attributes: "Machines", late: bool) -> list[dict[str, object]]:
    names = dict.fromkeys(name for known in attributes.values() for name in known)
    if taken := [name for name in names if name.casefold() in _OWN]:
        raise WearlineError(f"the machines table has a column {taken[0]!r}; skip it with --ignore")
    several = len({life.component for life in lives}) > 1
    return [
        {
            "machine": life.machine,
            **({"component": life.component} if several else {}),
            "duration": f"{(life.end - life.start) / unit:.10g}",
            "event": int(life.failed),
            **({"entry": f"{(life.watched - life.start) / unit:.10g}"} if late else {}),
            **{name: attributes.get(life.machine, {}).get(name) for name in names},
        }
        for life in lives
    ]


def _report(found: "Lives", unit: str, readings: bool) -> None:
    from wearline.files.report import counted, listed, log

    for note, parts in found.notes.items():
        log.warning("%s: %s (%s)", note, f"{len(parts):,}", listed(dict.fromkeys(parts)))
    if not found.lives:
        raise WearlineError("no life has both a start and an end; add `installed` events")
    if len(components := sorted({life.component for life in found.lives})) > 1:
        log.warning("the table mixes the lives of %s; choose one with --component", listed(components))
    failures = sum(life.failed for life in found.lives)
    measure = "the meter's unit" if unit == "meter" else f"calendar {unit}"
    log.info(
        "%s with %s, in %s", counted(len(found.lives), "life", "lives"), counted(failures, "failure"), measure
    )
    if failures == len(found.lives) and not readings:
        log.warning("every life is a failure. If other parts are still running, add --readings to count them")
