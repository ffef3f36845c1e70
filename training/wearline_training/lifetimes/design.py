"""Attributes as the terms of a regression: numbers standardised, categories one-hot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.model import Attribute
from wearline.core.words import counted
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.lives import Lives

RIDGE = 0.01  # on log hazard ratios: a prior with a deviation of 10, which only a fit that separates feels
_UNPROVEN = 1.0  # for a category without failures, whose estimate would otherwise be "never fails"
_MANY, _SHRINKAGE = 8, 4.0  # more categories than this are drawn towards their average, or noise would win
WILD = 10  # a number this many training ranges outside that range is a placeholder, such as −9999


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
                terms.append((place, np.nan, *_number_term(values, weight, lives.failed[known])))
                continue
            codes, count = values.astype(int), len(attribute.categories)
            shares = np.bincount(codes, weight, count) / weight.sum()
            failures = np.bincount(codes, weight * lives.failed[known], count)
            ridge = np.where(failures > 0, RIDGE, _UNPROVEN) if count <= _MANY else np.full(count, _SHRINKAGE)
            if count <= _MANY and not every_category:
                references[place] = int(failures.argmax())
            levels = [level for level in range(count) if level != references.get(place)]
            terms += [(place, level, shares[level], 1, 0, 1, ridge[level]) for level in levels]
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
        if (free := int((self.ridge < _SHRINKAGE).sum())) >= lives.failures:
            raise CannotFit(
                f"{lives.failures:g} failures cannot settle {counted(max(free, 1), 'effect')}: "
                "choose fewer columns with `attribute=`, or use the family weibull"
            )

    def describe(self, term: int) -> dict[str, Any]:
        attribute = self.attributes[self.source[term]]
        if attribute.categories is None:
            return {"attribute": attribute.name, "step": float(self.spread[term])}
        category = attribute.categories[int(self.level[term])]
        reference = self.references.get(int(self.source[term]))
        against = None if reference is None else attribute.categories[reference]
        return {"attribute": attribute.name, "category": category, "against": against}

    def cautions(self, covariance: Floats) -> list[str]:
        """Names the columns whose effects the penalty holds up, because the lives do not."""
        loose = (self.ridge == RIDGE) & (np.diag(covariance) * RIDGE > 0.05)
        names = ", ".join(repr(self.attributes[place].name) for place in np.unique(self.source[loose]))
        text = (
            f"The fit separates on {names}: the values all but fix the order of failures, or repeat another "
            "column. A small penalty keeps the effects finite, so trust their direction more than their size."
        )
        return [text] if names else []


def _number_term(values: Floats, weight: Floats, failed: Mask) -> tuple[float, ...]:
    """The centre, spread, limits and ridge. A yes-or-no number spreads from its one value to the other."""
    centre, span = float(np.average(values, weights=weight)), float(np.ptp(values))
    varied = len(np.unique(values)) > 2
    spread = float(np.sqrt(np.average((values - centre) ** 2, weights=weight))) if varied else span or 1.0
    ridge = RIDGE if len(np.unique(values[failed])) > 1 else _UNPROVEN
    return centre, spread, values.min() - span, values.max() + span, ridge


def plausible(attribute: Attribute) -> tuple[float, float]:
    """The lowest and highest encoded value that a model takes for real."""
    if attribute.categories is not None:
        return 0, len(attribute.categories) - 1
    low, high = attribute.low or 0.0, attribute.high or 0.0
    return low - WILD * (high - low), high + WILD * (high - low)


def unknown(attributes: tuple[Attribute, ...], values: Any) -> Any:
    """(n, attributes): true for a missing or wild number, and for an unseen category."""
    lowest, highest = np.reshape([plausible(attribute) for attribute in attributes], (-1, 2)).T
    return ~((values >= lowest) & (values <= highest))
