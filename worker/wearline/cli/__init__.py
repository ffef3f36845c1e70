"""The `wearline` command. Each subcommand is the `command` of the module of its name."""

import importlib
import logging
import os
import pkgutil
import sys
from typing import Any

import click

from wearline.api.extras import naming_extras
from wearline.core.errors import WearlineError
from wearline.core.words import as_flags

# The matrices are small, so more BLAS threads only spin. This must precede the import of numpy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _with_flags(record: logging.LogRecord) -> bool:
    record.msg, record.args = as_flags(record.getMessage()), ()
    return True


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with naming_extras():
                return super().invoke(ctx)
        except WearlineError as error:
            raise click.ClickException(as_flags(str(error))) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="wearline")
def main() -> None:
    """Says when replacing a part is cheaper than running it."""
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("wearline").setLevel(logging.INFO)
    logging.getLogger("wearline").addFilter(_with_flags)
