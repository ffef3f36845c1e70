"""Joining two halves of a life, when the event that parted them is taken back."""

import numpy as np

from wearline.core.arrays import Array
from wearline.core.layout import Layout


def sketch(record: Array, span: float) -> Array:
    """The earlier half of a life, from its baseline and the level at which the later half began."""
    earlier, known = record.copy(), ~np.isnan(record["former"])
    earlier["baseline"], earlier["exposure"] = np.nan_to_num(record["former"]), known * span
    earlier["averages"] = np.where(record["exposure"] > 0, record["baseline"], earlier["baseline"])[:, None]
    earlier["averages"][:, 0] = (earlier["averages"][:, 0] + earlier["baseline"]) / 2
    return earlier


def rejoin(record: Array, earlier: Array, layout: Layout) -> None:
    """Averages are weighted sums, so the two halves of a life add up to the whole."""
    old, new = earlier["exposure"][0], record["exposure"][0]
    scales = np.array(layout.scales)[:, None]
    old_weight = np.vstack((old, -np.expm1(-old / scales) * np.exp(-new / scales)))
    new_weight = np.vstack((new, -np.expm1(-new / scales)))
    total = earlier["averages"][0] * old_weight + record["averages"][0] * new_weight
    record["averages"] = total / np.maximum(old_weight + new_weight, 1e-300)
    record["baseline"] = np.where(old < layout.baseline, record["averages"][0, 0], earlier["baseline"][0])
    record["exposure"] = old + new
