"""Groups of lives that each get a curve of their own."""

from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline_training.export.graph import take
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.lives import Lives


def strata_of(lives: Lives, name: str | None) -> list[Mask]:
    """The lives of each category of this attribute, or all lives as one group."""
    if name is None:
        return [np.ones(len(lives), np.bool_)]
    place = lives.place(name)
    categories = lives.attributes[place].categories or ()
    groups = [lives.values[:, place] == level for level in range(len(categories))]
    for category, group in zip(categories, groups, strict=True):
        if not lives.failed[group].any():
            raise CannotFit(
                f"{name!r} has no failures among {category!r}, so that stratum has no curve: merge it with a "
                "similar category, or leave out `strata=`"
            )
    return groups


def stratum_rows(tables: Floats, values: Any, place: int | None) -> Any:
    """Each part's row of `tables`. An unknown stratum gets any; pooling replaces it."""
    if place is None:
        return tables
    level = values[:, place]
    return take(tables, np.where((level >= 0) & (level < len(tables)), level, 0.0).astype(np.int64))
