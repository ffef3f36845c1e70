"""Options of the commands that read users' tables."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wearline.cli._options import PATH, F, setting, together
from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.config.settings import Settings

_OUTPUTS = ("out", "scores", "left_out")
_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".gz", ".pdf")


def _tables(flag: str, text: str) -> Callable[[F], F]:
    """A repeatable option that is None when it is not given."""
    text += " Repeatable, and a folder stands for its files."
    return click.option(
        flag, type=PATH, multiple=True, callback=lambda _, __, paths: paths or None, help=text
    )


def history_options(function: F) -> F:
    decorated: F = together(
        _tables("--readings", "A table of machine, time or meter, and signals."),
        _tables("--events", "A table of installations, replacements and failures."),
        click.option(
            "--failed",
            metavar="COLUMN",
            help="A column of the readings that is 1 at a failure, or while the machine is down. "
            "COLUMN=VALUE gives another value.",
        ),
        click.option(
            "--steady",
            is_flag=True,
            help="The readings have a value only when it changes; it holds until the next.",
        ),
        setting("--machines", type=PATH, help="A table of machines and their attributes."),
    )(function)
    return decorated


def file_options(function: F) -> F:
    decorated: F = together(
        click.option(
            "--column",
            multiple=True,
            metavar="NAME=COLUMN",
            help="Read the file's COLUMN as NAME, such as machine=Asset. Repeatable.",
        ),
        click.option("--ignore", multiple=True, metavar="COLUMN", help="Skip this column. Repeatable."),
        setting(
            "--timezone", metavar="ZONE", help="Of times that state none: Europe/Berlin.  [default: UTC]"
        ),
        setting(
            "--date-order",
            type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
            help="For dates such as 01/02/2026.",
        ),
        setting("--decimal", type=click.Choice([".", ","]), help="For numbers such as 1,234."),
        setting("--sheet", metavar="NAME", help="The sheet of a workbook, where several fit."),
        setting("--encoding", metavar="NAME", help="Of text that is not UTF-8, UTF-16 or Windows-1252."),
        click.option(
            "--good-quality", multiple=True, metavar="WORD", help="A quality that means good. Repeatable."
        ),
        setting("--tags", type=PATH, help="A table that maps tags to machines and signals."),
        click.option("--left-out", type=PATH, help="List every row that was left out in this CSV file."),
    )(function)
    return decorated


def check_outputs(settings: "Settings", *outputs: Path | None) -> None:
    """Refuse, before any work, to write over a file that a flag or the configuration names."""
    from wearline.files.source import each_table
    from wearline.models.bundle import GRAPH, MANIFEST

    flags = click.get_current_context().params
    models = filter(None, (settings.model, *(component.model for component in settings.components)))
    used = [
        *(value for name, value in flags.items() if isinstance(value, Path) and name not in _OUTPUTS),
        *(path for name in ("readings", "events") for path in each_table(flags.get(name))),
        *(orders.file for orders in settings.files.work_orders),
        *(model / name for model in models for name in (GRAPH, MANIFEST)),
        *(settings.machines, settings.tags, settings.files.tags, Path(settings.store)),
        flags.get("left_out") or settings.files.left_out,
    ]
    for path in filter(None, outputs):
        if path.is_dir():
            raise WearlineError(f"{path} is a folder: name a file to write")
        if path.resolve() in [other.resolve() for other in used if isinstance(other, Path)]:
            raise WearlineError(f"this command already uses {path}: name another file to write")
        if path.suffix.lower() in _NOT_TEXT:
            raise WearlineError(f"cannot write {path}: the output is plain text, so give it another ending")
        used.append(path)
