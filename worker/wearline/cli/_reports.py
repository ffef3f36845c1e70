"""Printing and saving the report of `analyze` or `backtest`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wearline.core.words import as_flags

if TYPE_CHECKING:
    from wearline.api.report import Report

log = logging.getLogger("wearline")


def show_report(report: "Report", out: Path | None, as_json: bool) -> None:
    if out:
        report.save(out)
    click.echo(json.dumps(report.to_dict()) if as_json else as_flags(report.summary))
    if out:
        log.info("wrote the report to %s", out)
    elif not as_json:
        click.echo("\nFor the plots and the full report, add --out report.html")
