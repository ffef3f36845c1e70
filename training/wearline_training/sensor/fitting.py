"""One sensor model for each fold, and one from all lives, each calibrated on lives that it never saw."""

from collections.abc import Callable

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline_training.sensor.augment import augmented, started_late, with_newborns, with_outages
from wearline_training.sensor.ensemble import Ensemble, Trial, fit_blend, y_of
from wearline_training.sensor.features import Facts, Features, fit_features
from wearline_training.sensor.network import Layers, Lesson, fit_nets
from wearline_training.sensor.relevance import Relevance
from wearline_training.sensor.study import Study
from wearline_training.sensor.traces import Landmarks, Trace, landmarks_of
from wearline_training.survival.weibull import fit_weibull

Progress = Callable[[str, float], None]  # what is going on, and the share of the whole that is done

_COPIES = 20  # of each life; with fewer, the nets learn the copies' noise by heart
_LIVES = (1000, 6000)  # the least and most to learn from, of each kind
_VALUES = 8000  # in the trace of each, at most
_LANDMARKS, _SAMPLE = 240_000, 12_000
# Every part passes through its first readings, whose averages are still raw noise. An even draw has too few of
# them, and the nets would take that noise for wear.
_OPENINGS = 1000  # lives


def real_landmarks(study: Study) -> Landmarks:
    return _landmarks(study, study.traces, max(_LANDMARKS // 4, 150 * len(study.traces)))


def fit_ensembles(study: Study, real: Landmarks, seed: int, progress: Progress) -> list[Ensemble] | None:
    """Each fold's model, then the final one. None if no signal or attribute has any bearing on failure."""
    if not study.layout.signals:
        return None
    rng = np.random.default_rng(seed)
    relevance = Relevance(real, Facts.of(study.attributes), study.layout, rng)
    teachers = [study.fold != fold for fold in range(study.folds + 1)]
    if not any(chosen.any() for chosen in relevance.among(teachers[-1])):
        return None

    progress("Augmenting", 0.1)
    taught, faithful = _examples(study, rng)
    features = [_features(study, taught, relevance, lives, rng) for lives in teachers]
    lessons = [
        _lesson(f, taught.take(lives[taught.life]), study.weight, faithful)
        for f, lives in zip(features, teachers, strict=True)
    ]
    failures = sum(life.failed for life in study.lives)
    nets = fit_nets(lessons, failures, seed, lambda share: progress("Training", 0.3 + 0.55 * share))

    progress("Calibrating", 0.85)
    trials = _trials(study, features, nets, rng)
    # A fold's own lives have no say in its model's blend.
    blends = [fit_blend(trials[:fold] + trials[fold + 1 :], failures) for fold in range(len(teachers))]
    reach = max(1.5 * max(life.end for life in study.lives), 3 * fit_weibull(study.table).mean)
    return [Ensemble(*parts, reach) for parts in zip(features, nets, blends, strict=True)]


def _examples(study: Study, rng: np.random.Generator) -> tuple[Landmarks, int]:
    """Landmarks of augmented lives, and how many of those lives are faithful."""
    size = sum(trace.values.size for trace in study.traces)
    wanted = int(np.clip(_COPIES * len(study.traces), *_LIVES))
    copies = max(1, min(wanted // len(study.traces), wanted * _VALUES // size))
    traces = augmented(study.traces, copies, study.metered, rng)
    landmarks = with_newborns(_landmarks(study, traces, _LANDMARKS, _OPENINGS), study.layout.baseline)
    return with_outages(landmarks, 0.15, rng), len(traces) // 2


def _landmarks(study: Study, traces: list[Trace], wanted: int, openings: int = 0) -> Landmarks:
    width = traces[0].values.shape[1]
    return landmarks_of(traces, study.layout, study.facts, wanted * 30 // max(width, 30), openings)


def _features(
    study: Study, taught: Landmarks, relevance: Relevance, lives: Mask, rng: np.random.Generator
) -> Features:
    sample = taught.inputs.take(rng.permutation(np.flatnonzero(lives[taught.life]))[:_SAMPLE])
    drifting, steady, facts = relevance.among(lives)
    return fit_features(sample, drifting, steady, Facts.of(study.attributes).take(facts), study.layout.life)


def _lesson(features: Features, landmarks: Landmarks, weights: Floats, faithful: int) -> Lesson:
    y, failed = y_of(landmarks.remaining, features.life), landmarks.failed.astype(np.float32)
    weight, rows = weights[landmarks.life], int(np.count_nonzero(landmarks.trace < faithful))
    return Lesson(features(landmarks.inputs)[0], y, failed, weight / weight.mean(), rows)


def _trials(
    study: Study, features: list[Features], nets: list[Layers], rng: np.random.Generator
) -> list[Trial]:
    """One a fold. They mix whole lives, late starts and missing signals."""
    traces = study.traces * (1 + 100 // len(study.traces))
    traces += [started_late(trace, study.metered, rng) for trace in traces]
    marks = with_outages(_landmarks(study, traces, _SAMPLE), 0.15, rng)
    folds = [marks.take(study.fold[marks.life] == fold) for fold in range(study.folds)]
    return [
        Trial.of(f, layers, held, study.weight[held.life])
        for f, layers, held in zip(features, nets, folds, strict=False)
    ]
