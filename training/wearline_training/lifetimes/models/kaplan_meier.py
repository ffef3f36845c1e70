"""The Kaplan-Meier curve, overall or for each stratum, with each step spread over the time since the last."""

from dataclasses import replace

import numpy as np

from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.strata import strata_of, stratum_rows
from wearline_training.lifetimes.tabulated import Tabulated, Tail, extended, tabulate
from wearline_training.survival.estimators import knots_for, product_limit
from wearline_training.survival.lives import Lives


def fit(lives: Lives, options: Options) -> Tabulated:
    kept = [] if options.strata is None else [lives.place(options.strata)]
    lives = replace(
        lives, values=lives.values[:, kept], attributes=tuple(lives.attributes[at] for at in kept)
    )
    tail, knots = Tail.of(lives, attributes=bool(kept)), knots_for(lives, 100)
    groups = [lives.take(rows) for rows in strata_of(lives, options.strata)]
    tables = np.stack([extended(product_limit(group), group.oldest, knots, tail) for group in groups])
    notes = {"strata": options.strata} if kept else {}
    return tabulate(
        lives, knots, lambda values: stratum_rows(tables, values, 0 if kept else None), notes, tail
    )
