"""Of each kind of sensor model, one for each fold and one from all lives."""

from collections.abc import Callable

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline_training.sensor.augment import augmented, started_late, with_newborns, with_outages
from wearline_training.sensor.ensemble import Ensemble, Validation, fit_blend, y_of
from wearline_training.sensor.features import Features, OneHot, fit_features
from wearline_training.sensor.hazard import HazardModel, fit_hazard
from wearline_training.sensor.network import Layers, TrainingSet, fit_nets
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
_MOST_SYMPTOMS = 12  # signals in a hazard model


def real_landmarks(study: Study) -> Landmarks:
    # A brief symptom may show at one reading only.
    wanted = 2 * _LANDMARKS if study.by_risk else _LANDMARKS // 4
    return _landmarks(study, study.traces, max(wanted, 150 * len(study.traces)))


def fit_hazard_models(study: Study, real: Landmarks, relevance: Relevance, seed: int) -> list[HazardModel]:
    """Each fold's model, then the final one."""
    rng, models = np.random.default_rng(seed), []
    for lives in study.training_masks:
        training = real.take(lives[real.life])
        one_hot = OneHot.of(study.attributes).take(relevance.among(lives)[2])
        columns = relevance.strongest(lives, _MOST_SYMPTOMS)
        weight = study.weight[training.life].astype(float)
        models.append(
            fit_hazard(training, weight, columns, one_hot, study.table.take(lives), study.warning, rng)
        )
    return models


def fit_ensembles(
    study: Study, relevance: Relevance, rng: np.random.Generator, seed: int, progress: Progress
) -> list[Ensemble]:
    """Each fold's model, then the final one."""
    training_masks = study.training_masks
    progress("Preparing examples", 0.1)
    training, faithful = _examples(study, rng)
    features = [_features(study, training, relevance, lives, rng) for lives in training_masks]
    training_sets = [
        _training_set(f, training.take(lives[training.life]), study.weight, faithful)
        for f, lives in zip(features, training_masks, strict=True)
    ]
    failures = sum(life.failed for life in study.lives)
    nets = fit_nets(training_sets, failures, seed, lambda share: progress("Training", 0.3 + 0.55 * share))

    progress("Checking on held-out lives", 0.85)
    validations = _validations(study, features, nets, rng)
    # A fold's own lives have no say in its model's blend.
    blends = [
        fit_blend(validations[:fold] + validations[fold + 1 :], failures)
        for fold in range(len(training_masks))
    ]
    reach = max(1.5 * max(life.end for life in study.lives), 3 * fit_weibull(study.table).mean)
    arrays = [[(weight.numpy(), bias.numpy()) for weight, bias in layers] for layers in nets]
    return [Ensemble(*parts, reach) for parts in zip(features, arrays, blends, strict=True)]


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
    return landmarks_of(traces, study.layout, study.attribute_values, wanted * 30 // max(width, 30), openings)


def _features(
    study: Study, training: Landmarks, relevance: Relevance, lives: Mask, rng: np.random.Generator
) -> Features:
    sample = training.inputs.take(rng.permutation(np.flatnonzero(lives[training.life]))[:_SAMPLE])
    drifting, steady, attributes = relevance.among(lives)
    return fit_features(
        sample, drifting, steady, OneHot.of(study.attributes).take(attributes), study.layout.life
    )


def _training_set(features: Features, landmarks: Landmarks, weights: Floats, faithful: int) -> TrainingSet:
    y, failed = y_of(landmarks.remaining, features.life), landmarks.failed.astype(np.float32)
    weight, rows = weights[landmarks.life], int(np.count_nonzero(landmarks.trace < faithful))
    pieces = np.array_split(np.arange(len(landmarks)), 1 + len(landmarks) // _SAMPLE)
    x = np.concatenate([features(landmarks.inputs.take(piece))[0] for piece in pieces])
    return TrainingSet(x, y, failed, weight / weight.mean(), rows)


def _validations(
    study: Study, features: list[Features], nets: list[Layers], rng: np.random.Generator
) -> list[Validation]:
    """One a fold. They mix whole lives, late starts and missing signals."""
    traces = study.traces * (1 + 100 // len(study.traces))
    traces += [started_late(trace, study.metered, rng) for trace in traces]
    marks = with_outages(_landmarks(study, traces, _SAMPLE), 0.15, rng)
    folds = [marks.take(study.fold[marks.life] == fold) for fold in range(study.folds)]
    return [
        Validation.of(f, layers, held, study.weight[held.life])
        for f, layers, held in zip(features, nets, folds, strict=False)
    ]
