"""The hazard model: for fleets in which failures are rare, or their symptoms brief.

It is a piecewise exponential landmark model (van Houwelingen, 2007). The time ahead is cut into cells. In each, the
hazard is a share of the population's at that age, plus an excess that grows with the part's symptoms. Past the last
cell the symptoms say nothing, and the hazard is the population's.

A symptom can only raise the hazard. That leaves few weights to learn from few failures, and no far tail to invent.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.model import Inputs
from wearline_training.sensor.features import BASELINE, FAST, MEDIUM, OneHot
from wearline_training.sensor.ops import library_of
from wearline_training.sensor.traces import Landmarks
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import LEVELS, Weibull, fit_weibull, weibull_hazard, weibull_wait

_EDGES = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16])  # of the cells, in warning times
_TAIL = LEVELS[LEVELS >= 1e-4][::4]  # the cumulative hazards that mark the grid past the last cell
_USUAL = 0.975  # the share of the fleet's moments at which a contrast is no symptom
_LEAST = 0.25  # of a counter's usual step: the size from which a change in it is a symptom
_LARGE = 6.0  # the log square of a symptom at half of its full effect: some twenty times the usual size
# Gaussian priors, as precisions: on the weights, on their change from near to far, and on the cells' roughness.
_RIDGE, _STEADINESS, _SMOOTHNESS = 3.0, 5.0, 4.0
_POWER, _EXCESS = 0.7, 2.0  # the centres of weak priors on these weights
_MOMENTS = 10_000  # of each of three kinds, that a fit learns from
_LARGEST = 1e9  # a symptom's size, so that its square stays finite


@dataclass(frozen=True)
class Symptoms:
    """From a part's averages to numbers that are 0 in health, and grow with each way of leaving it."""

    columns: Indices  # of the averages
    centre: Floats  # (columns,)
    contrasts: Floats  # (averages × columns, contrasts), each signed and in units of its usual size

    def __call__(self, averages: Any) -> Any:
        """For each contrast, whether it is unusual, and the logarithm of how much. A missing signal shows none."""
        values = averages[:, :, self.columns] - self.centre
        values = np.where(np.isnan(values), np.float32(0), np.clip(values, -1e18, 1e18))
        square = np.clip(values.reshape(-1, len(self.contrasts)) @ self.contrasts, 0, _LARGEST) ** 2
        size = np.log(1 + square)
        # The size levels off too, since a heavy tail always holds a value far beyond any in training.
        return np.concatenate((square / (1 + square), 2 * size / (_LARGE + size)), axis=1)


def fit_symptoms(sample: Landmarks, weight: Floats, columns: Indices) -> Symptoms:
    """Measure each contrast against the fleet's. `weight` has one entry a landmark."""
    rows, count = sample.inputs.averages.shape[1], len(columns)
    none = Symptoms(np.zeros(1, np.intp), np.zeros(1, np.float32), np.zeros((rows, 1), np.float32))
    if not count:
        return none
    averages = sample.inputs.averages[:, :, columns]
    centre = np.array([_median(values, weight) for values in averages[:, MEDIUM].T], np.float32)
    unit = np.eye(rows)
    levels = [unit[FAST], unit[MEDIUM]]
    rises = [unit[FAST] - unit[row] for row in (*range(MEDIUM, rows), BASELINE)]
    steadier = [unit[MEDIUM] - unit[row] for row in (-1, BASELINE)]
    contrasts = np.kron(np.column_stack(levels + rises + steadier), np.eye(count))
    found = np.nan_to_num(averages - centre).reshape(len(averages), -1) @ contrasts
    usual = np.quantile(np.abs(found), _USUAL, axis=0, weights=weight, method="inverted_cdf")
    # A counter that rests at 0 has no usual size, and its least step takes that place.
    least = np.array([_least_step(values) for values in (averages[:, FAST] - centre).T])
    size = np.maximum(usual, np.tile(least, len(usual) // count) * _LEAST)
    contrasts, found = np.hstack((contrasts, -contrasts)) / np.tile(size, 2), np.hstack((found, -found))
    occurs = (found > np.tile(size, 2)).any(axis=0)
    return Symptoms(columns, centre, contrasts[:, occurs].astype(np.float32)) if occurs.any() else none


def _median(values: Floats, weight: Floats) -> float:
    known = ~np.isnan(values)
    if not known.any():
        return 0.0
    return float(np.quantile(values[known], 0.5, weights=weight[known], method="inverted_cdf"))


def _least_step(departures: Floats) -> float:
    sizes = np.abs(departures[~np.isnan(departures)])
    # An average that is on its way back to rest passes through every tiny value.
    sizes = sizes[sizes > 1e-4 * sizes.mean()] if len(sizes) else sizes
    return max(float(np.quantile(sizes, 0.25)), 1e-18) if len(sizes) else 1.0


@dataclass(frozen=True)
class Weights:
    """Arrays of numpy or of torch."""

    near: Any  # (symptoms, 1) each one's part in the first cell's score
    far: Any  # (symptoms, 1) and in the last's
    excess: Any  # (cells,) the log of the factor on the excess, in units of the fleet's failure rate
    share: Any  # (cells,) the log share of the population's hazard
    power: Any  # (1,) the log of the power with which the excess grows
    attributes: Any  # (attributes, 1) their effect on the population's log hazard

    def rates(self, symptoms: Any, population: Any, remoteness: Any) -> Any:
        """(n, cells) hazards, in the unit of the population's. `remoteness` runs from 0 to 1 over the cells."""
        xp = library_of(symptoms)
        score = (symptoms @ self.near) * (1 - remoteness) + (symptoms @ self.far) * remoteness
        # A power, not an exponential: symptoms come together and tell the same story, so they must not multiply.
        growth = xp.exp(xp.clip(xp.exp(self.power) * xp.log(1 + score), 0, 20)) - 1
        return population * xp.exp(self.share) + xp.exp(self.excess) * growth


@dataclass(frozen=True)
class HazardModel:
    """All in numpy, so that it can be traced."""

    columns: Mask  # those of the averages that it uses
    symptoms: Symptoms
    one_hot: OneHot
    attribute_centre: Floats
    attribute_gain: Floats
    edges: Floats  # (cells + 1,) of the time ahead
    population: Weibull
    rate: float  # the fleet's failures for each unit of age
    weights: Weights | None = None

    @property
    def remoteness(self) -> Floats:
        return np.linspace(0, 1, len(self.edges) - 1, dtype=np.float32)

    def standardised(self, attributes: Any) -> Any:
        values = (self.one_hot(attributes) - self.attribute_centre) * self.attribute_gain
        return np.clip(np.where(np.isnan(values), np.float32(0), values), -4, 4)

    def population_rates(self, age: Any) -> Any:
        """(n, cells): the population's mean hazard in each cell, as a multiple of `rate`."""
        reached = weibull_hazard(age[:, None] + self.edges, self.population.scale, self.population.shape)
        rates = np.diff(reached, axis=1) / (np.diff(self.edges) * self.rate)
        return np.clip(rates, 1e-6, 1e9).astype(np.float32)

    def curves(self, inputs: Inputs) -> tuple[Any, Any]:
        """The grid and the cumulative hazard, each (n, points)."""
        assert self.weights is not None
        age = np.minimum(inputs.age, 1e3 * self.population.scale)
        frailty = 1 + 0 * age[:, None].astype(np.float32)
        if len(self.one_hot.source):
            frailty = np.exp(self.standardised(inputs.attributes) @ self.weights.attributes)
        population = self.population_rates(age) * frailty
        shown = self.symptoms(inputs.averages)
        rates = self.weights.rates(shown, population, self.remoteness)
        within = (rates * (np.diff(self.edges) * self.rate).astype(np.float32)).cumsum(axis=1)
        span = float(self.edges[-1])
        beyond = weibull_wait(age[:, None] + span, self.population.scale, self.population.shape, _TAIL)
        grid = np.concatenate((self.edges + 0 * age[:, None], np.minimum(span + beyond, 1e30)), axis=1)
        tail = within[:, -1:] + frailty * _TAIL.astype(np.float32)
        return grid.astype(np.float32), np.concatenate((0 * frailty, within, tail), axis=1)


def fit_hazard(
    landmarks: Landmarks,
    weight: Floats,
    columns: Mask,
    one_hot: OneHot,
    lives: Lives,
    warning: float,
    rng: np.random.Generator,
) -> HazardModel:
    """By penalised likelihood. `weight` has one entry a landmark."""
    some = rng.permutation(len(landmarks))[:50_000]
    symptoms = fit_symptoms(landmarks.take(some), weight[some], np.flatnonzero(columns))
    values = one_hot(landmarks.inputs.attributes[some])
    centre = np.array([_mean(column, weight[some]) for column in values.T], np.float32)
    spread = np.sqrt([_mean(column, weight[some]) for column in ((values - centre) ** 2).T])
    edges = warning * _EDGES
    # A cell needs failures in it, and few lives are followed for long.
    followed = np.quantile(landmarks.remaining[landmarks.failed], 0.9)
    edges = edges[: max(int(np.searchsorted(edges, followed)) + 1, 3)]
    gain = (1 / np.maximum(spread, 1e-20)).astype(np.float32)
    rate = lives.failures / float((lives.duration - lives.entry).sum())
    model = HazardModel(columns, symptoms, one_hot, centre, gain, edges, fit_weibull(lives), rate)

    shown = np.concatenate(
        [symptoms(part) for part in np.array_split(landmarks.inputs.averages, 1 + len(landmarks) // 20_000)]
    )
    chance = _chances(landmarks, shown, weight, warning)
    kept = rng.random(len(landmarks)) < chance
    fitted = _fit_weights(model, landmarks.take(kept), shown[kept], (weight / chance)[kept])
    return replace(model, weights=fitted)


def _mean(values: Floats, weight: Floats) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weight[known])) if known.any() else 0.0


def _chances(landmarks: Landmarks, shown: Floats, weight: Floats, warning: float) -> Floats:
    """Each landmark's chance of being learnt from. Nearly all are alike: no symptom, and no failure to follow."""
    telling = (shown.max(axis=1, initial=0) > 0.8) | landmarks.failed
    urgent = landmarks.failed & (landmarks.remaining < warning)
    chance = np.ones(len(landmarks))
    for kind in (~telling, telling & ~urgent, urgent):
        chance[kind] = np.minimum(weight[kind] * _MOMENTS / weight[kind].sum(), 1)
    return chance


def _fit_weights(model: HazardModel, landmarks: Landmarks, shown: Floats, weight: Floats) -> Weights:
    edges, left = model.edges, landmarks.remaining[:, None]
    widths = np.diff(edges)
    failures = landmarks.failed[:, None] & (edges[:-1] <= left) & (left < edges[1:])
    # A failure is seen from many landmarks, most of them far off. Weighted so, it counts once, and the near cells tell.
    counts_as = weight[:, None] / np.sqrt(widths)
    counts_as *= len(np.unique(landmarks.life[landmarks.failed])) / (failures * counts_as).sum()
    exposure = np.clip(left - edges[:-1], 0, widths) * model.rate
    x, attributes, population, remoteness, failed, exposed = (
        torch.from_numpy(np.asarray(values, np.float32))
        for values in (
            shown,
            model.standardised(landmarks.inputs.attributes),
            model.population_rates(landmarks.inputs.age),
            model.remoteness,
            failures * counts_as,
            exposure * counts_as,
        )
    )
    sizes = [x.shape[1], x.shape[1], len(widths), len(widths), 1, attributes.shape[1]]

    def unpacked(values: torch.Tensor) -> Weights:
        near, far, excess, share, power, effects = torch.split(values, sizes)
        return Weights(near[:, None], far[:, None], excess, share, power, effects[:, None])

    def loss(values: Floats) -> tuple[float, Floats]:
        variables = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        w = unpacked(variables)
        rates = w.rates(x, population * (attributes @ w.attributes).exp(), remoteness)
        value = (exposed * rates - failed * rates.log()).sum(dtype=torch.float64)
        priors = (
            (_RIDGE, torch.cat((w.near, w.far))),
            (_STEADINESS, w.near - w.far),
            (_SMOOTHNESS, torch.cat((w.excess.diff(n=2), w.share.diff(), w.power - _POWER))),
            (1.0, w.attributes),
            (0.01, w.excess - _EXCESS),
        )
        for precision, departure in priors:
            value = value + precision / 2 * departure.square().sum()
        return value.item(), torch.autograd.grad(value, variables)[0].double().numpy()

    start = np.repeat([0.05, 0.05, _EXCESS, -0.5, _POWER, 0], sizes)
    limits = np.repeat([(0, 20), (0, 20), (-12, 12), (-8, 1), (-1, 3), (-3, 3)], sizes, axis=0)
    found = minimize(loss, start, jac=True, bounds=limits, options={"maxiter": 150, "ftol": 1e-6}).x
    return Weights(*(part.numpy() for part in vars(unpacked(torch.from_numpy(found).float())).values()))
