"""One sensor model for each fold, and one from all lives, each calibrated on lives that it never saw."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wearline.core.arrays import Mask
from wearline_training.sensor.augment import augmented, started_late, with_outages
from wearline_training.sensor.ensemble import Ensemble, Trial, fit_widening, shift_of
from wearline_training.sensor.features import Facts, Features, fit_features
from wearline_training.sensor.network import Lesson, fit_nets
from wearline_training.sensor.relevance import Relevance
from wearline_training.sensor.study import Study
from wearline_training.sensor.traces import Landmarks, Trace, landmarks_of

Progress = Callable[[str, float], None]  # what is going on, and the share of the whole that is done

_LIVES = 2000  # to learn from, with the augmented ones
_VALUES = 20_000_000  # in their traces, at most
_LANDMARKS, _SAMPLE = 120_000, 12_000


def real_landmarks(study: Study) -> Landmarks:
    return _landmarks(study, study.traces, _LANDMARKS)


def fit_ensembles(study: Study, real: Landmarks, seed: int, progress: Progress) -> list[Ensemble] | None:
    """Each fold's model, then the final one. None if no signal or attribute has any bearing on failure."""
    rng = np.random.default_rng(seed)
    relevance = Relevance(real, Facts.of(study.attributes), study.layout.life, rng)
    teachers = [study.fold != fold for fold in range(study.folds + 1)]
    if not any(chosen.any() for chosen in relevance.among(teachers[-1])):
        return None

    progress("Augmenting", 0.1)
    size = sum(trace.values.size for trace in study.traces)
    copies = max(1, min(_LIVES // len(study.traces), _VALUES // size))
    taught = with_outages(
        _landmarks(study, augmented(study.traces, copies, study.metered, rng), _LANDMARKS), 0.15, rng
    )
    features = [_features(study, taught, relevance, lives, rng) for lives in teachers]
    lessons = [
        _lesson(f, taught.take(lives[taught.life])) for f, lives in zip(features, teachers, strict=True)
    ]
    nets = fit_nets(lessons, seed, lambda share: progress("Training", 0.3 + 0.6 * share))
    ensembles = [Ensemble(*parts) for parts in zip(features, nets, strict=True)]

    progress("Calibrating", 0.9)
    return _calibrated(study, ensembles, rng)


def _landmarks(study: Study, traces: list[Trace], wanted: int) -> Landmarks:
    width = traces[0].values.shape[1]
    return landmarks_of(traces, study.layout, study.facts, wanted * 30 // max(width, 30))


def _features(
    study: Study, taught: Landmarks, relevance: Relevance, lives: Mask, rng: np.random.Generator
) -> Features:
    sample = taught.inputs.take(rng.permutation(np.flatnonzero(lives[taught.life]))[:_SAMPLE])
    drifting, steady, facts = relevance.among(lives)
    return fit_features(sample, drifting, steady, Facts.of(study.attributes).take(facts), study.layout.life)


def _lesson(features: Features, landmarks: Landmarks) -> Lesson:
    y = np.log1p(landmarks.remaining / shift_of(features.life))
    return Lesson(features(landmarks.inputs)[0], y, landmarks.failed.astype(np.float32))


def _calibrated(study: Study, ensembles: list[Ensemble], rng: np.random.Generator) -> list[Ensemble]:
    """The trials mix whole lives, late starts and missing signals. A fold's own lives never widen its model."""
    repeats = 1 + 200 // len(study.traces)
    late = [started_late(trace, study.metered, rng) for trace in study.traces * repeats]
    marks = with_outages(_landmarks(study, study.traces * repeats + late, 2 * _SAMPLE), 0.2, rng)
    trials = []
    for fold, ensemble in enumerate(ensembles[:-1]):
        held = marks.take(study.fold[marks.life] == fold)
        trials.append(Trial.of(ensemble, held.inputs, held.remaining, held.failed.astype(np.float32)))
    failures = sum(life.failed for life in study.lives)
    return [
        replace(ensemble, widening=fit_widening(trials[:fold] + trials[fold + 1 :], failures))
        for fold, ensemble in enumerate(ensembles)
    ]
