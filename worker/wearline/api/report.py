"""What `analyze` and `backtest` give."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wearline.api.keywords import Location
from wearline.files.writing import replacing

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Report:
    """Printed, it is a summary. A notebook shows the whole page."""

    summary: str
    figures: dict[str, Any]
    draw: Callable[[], str]  # the page takes a while, so it is made only if it is wanted
    scores: "pd.DataFrame | None" = None  # from `analyze`: each life's row, risk score and risk group

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as `--json` prints them."""
        return self.figures

    @cached_property
    def html(self) -> str:
        """One page that needs no other file."""
        return self.draw()

    def save(self, path: Location) -> None:
        """Write the page. An existing file is replaced only by a whole one."""
        with replacing(Path(path)) as file:
            file.write(self.html)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles leave the notebook's alone.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:80vh;border:0"></iframe>'
