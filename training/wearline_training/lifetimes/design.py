"""Attributes as the terms of a regression: numbers standardised, categories one-hot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.model import Attribute
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.lifetimes.lives import Lives

RIDGE = 0.01  # on log hazard ratios: a prior with a deviation of 10, which only a fit that separates feels
_UNPROVEN = 1.0  # for a category without failures, whose estimate would otherwise be "never fails"


@dataclass(frozen=True)
class Design:
    """Each array has an entry for each term. Terms are centred, and an unknown value gives 0."""

    attributes: tuple[Attribute, ...]
    source: Indices  # the attribute
    level: Floats  # the category's index, or NaN for a number
    centre: Floats
    spread: Floats  # 1 for a category
    limits: Floats  # (2, terms): a value far outside the training range counts as these
    ridge: Floats
    references: dict[int, int]  # the category that each attribute's others are compared with

    @classmethod
    def of(cls, lives: Lives, without: str | None = None, every_category: bool = False) -> "Design":
        terms, references = [], {}
        for place, attribute in enumerate(lives.attributes):
            known = ~unknown(lives.attributes, lives.values)[:, place]
            if attribute.name == without or not known.any():
                continue
            values, weight = lives.values[known, place], lives.weight[known]
            if attribute.categories is None:
                centre, span = np.average(values, weights=weight), np.ptp(values)
                spread = np.sqrt(np.average((values - centre) ** 2, weights=weight)) if span else 1.0
                terms.append((place, np.nan, centre, spread, values.min() - span, values.max() + span, RIDGE))
                continue
            codes, count = values.astype(int), len(attribute.categories)
            shares = np.bincount(codes, weight, count) / weight.sum()
            failures = np.bincount(codes, weight * lives.failed[known], count)
            references[place] = int(failures.argmax())
            terms += [
                (place, level, shares[level], 1, 0, 1, RIDGE if failures[level] else _UNPROVEN)
                for level in range(count)
                if every_category or level != references[place]
            ]
        source, level, centre, spread, low, high, ridge = np.reshape(terms, (-1, 7)).T
        limits = np.stack([low, high])
        return cls(lives.attributes, source.astype(np.intp), level, centre, spread, limits, ridge, references)

    def __len__(self) -> int:
        return len(self.source)

    @property
    def categorical(self) -> Mask:
        return ~np.isnan(self.level)

    def matrix(self, values: Any) -> Any:
        """(n, terms)."""
        raw = values[:, self.source]
        raw = np.where(self.categorical, (raw == self.level).astype(np.float64), np.clip(raw, *self.limits))
        return np.where(
            unknown(self.attributes, values)[:, self.source], 0.0, (raw - self.centre) / self.spread
        )

    def require_evidence(self, lives: Lives) -> None:
        if len(self) >= lives.failures:
            raise CannotFit(
                f"{lives.failures:g} failures cannot settle {len(self)} effects: choose fewer columns with "
                "--attribute, or use the family weibull"
            )

    def describe(self, term: int) -> dict[str, Any]:
        attribute = self.attributes[self.source[term]]
        if attribute.categories is None:
            return {"attribute": attribute.name, "spread": float(self.spread[term])}
        category = attribute.categories[int(self.level[term])]
        against = attribute.categories[self.references[int(self.source[term])]]
        return {"attribute": attribute.name, "category": category, "against": against}

    def cautions(self, covariance: Floats) -> list[str]:
        """Names the columns whose effects the penalty holds up, because the lives do not."""
        loose = (self.ridge == RIDGE) & (np.diag(covariance) * RIDGE > 0.05)
        names = ", ".join(repr(self.attributes[place].name) for place in np.unique(self.source[loose]))
        text = (
            f"The fit separates on {names}: the values all but fix the order of failures, or repeat another "
            "column. A small penalty keeps the effects finite; trust their direction, not their size. Drop a "
            "column with --ignore if it repeats another or is only known after the failure."
        )
        return [text] if names else []


def unknown(attributes: tuple[Attribute, ...], values: Any) -> Any:
    """(n, attributes): true for a missing value or an unseen category."""
    lowest = np.array([-np.inf if attribute.categories is None else 0 for attribute in attributes])
    return np.isnan(values) | (values < lowest)
