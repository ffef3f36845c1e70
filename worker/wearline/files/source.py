"""Where a table comes from: a file, or a DataFrame."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wearline.core.errors import WearlineError
from wearline.core.words import natural_order

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Frame:
    """A DataFrame, under the name by which messages call it."""

    name: str
    data: "pd.DataFrame"

    def __str__(self) -> str:
        return self.name

    def as_parquet(self) -> bytes:
        """So that it is read by the same rules as a file. A named index is a column too."""
        indexed = [name for name in self.data.index.names if name and name not in self.data.columns]
        data = (self.data.reset_index(indexed) if indexed else self.data).rename(columns=str)
        if data.columns.has_duplicates:
            name = data.columns[data.columns.duplicated()][0]
            raise WearlineError(f"{self}: two columns are called {name!r}; rename or remove one")
        loose = {name: "string" for name, kind in data.dtypes.items() if kind.kind == "O"}
        return data.astype(loose).to_parquet(index=False)


Source = Path | Frame
Sources = Source | Sequence[Source] | None
_TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")


def each_table(sources: Sources) -> list[Source]:
    """A folder stands for the tables in it, without hidden files and a spreadsheet's lock files."""
    found: list[Source] = []
    for source in [sources] if isinstance(sources, Path | Frame) else sources or ():
        if isinstance(source, Path) and source.is_dir():
            paths = sorted(source.iterdir(), key=lambda path: natural_order(path.name))
            tables = [p for p in paths if p.suffix.lower() in _TABLES and not p.name.startswith((".", "~$"))]
            if not tables:
                raise WearlineError(f"{source}: this folder holds no table")
            found += tables
        else:
            found.append(source)
    return found


def machine_of(source: Source) -> str | None:
    """The machine that a file is named after, for a table that has no column for it."""
    if isinstance(source, Frame):
        return None
    return unicodedata.normalize("NFC", Path(source.name.removesuffix(".gz")).stem)
