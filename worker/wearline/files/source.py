"""Where a table comes from: a file, or a DataFrame."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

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
        """So that it is read by the same rules as a file. A named index is one more column."""
        data = self.data.reset_index() if any(self.data.index.names) else self.data
        loose = {name: "string" for name, kind in data.dtypes.items() if kind.kind == "O"}
        return data.astype(loose).rename(columns=str).to_parquet(index=False)


Source = Path | Frame
