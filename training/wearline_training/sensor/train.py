"""Training from readings and events: `train(history, options).save(folder)`."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from wearline.core.arrays import Mask
from wearline.core.forecast.curves import Survival, risk_score
from wearline.core.layout import Layout
from wearline.core.model import Inputs, Model
from wearline.files.history import History
from wearline.models.bundle import Bundle, Graph, Manifest, make_bundle, model_of
from wearline_training.export.lifetimes import check_names, graph_of
from wearline_training.export.sensor import as_inputs, export
from wearline_training.normal.train import size_of
from wearline_training.sensor.augment import with_outages
from wearline_training.sensor.ensemble import Ensemble
from wearline_training.sensor.fitting import Progress, fit_ensembles, fit_hazard_models, real_landmarks
from wearline_training.sensor.hazard import HazardModel
from wearline_training.sensor.holding import held
from wearline_training.sensor.metrics import HeldOut, beats, risk_tradeoff, tradeoff
from wearline_training.sensor.relevance import Relevance
from wearline_training.sensor.study import Options, Study, prepare, usual_ranges
from wearline_training.sensor.traces import Landmarks, column_signals
from wearline_training.survival.risk import risk_cuts
from wearline_training.survival.weibull import fit_weibull

__all__ = ["Options", "Trained", "train"]

_CHECKED, _CHUNK = 500, 2000  # landmarks
# Where nearly all parts are alike, clustering would split hairs. These are a fifth and a half of the mean life lost.
_RARE_CUTS = (1 / 1.8, 1 / 1.5)


@dataclass(frozen=True)
class Candidate:
    """A bundle before its self-check."""

    manifest: Manifest
    graph: bytes

    @property
    def model(self) -> Model:
        return model_of(self.manifest, self.graph)

    def but(self, **changes: Any) -> "Candidate":
        return Candidate(msgspec.structs.replace(self.manifest, **changes), self.graph)


@dataclass(frozen=True)
class Trained:
    history: History  # as it was learnt from
    options: Options
    study: Study
    final: Candidate
    folds: list[Candidate]  # each learnt, calibrated and chosen without the lives of its fold
    held_out: HeldOut  # of the final model's family
    examples: Inputs

    def bundle(self) -> Bundle:
        return make_bundle(self.final.manifest, self.final.graph, self.examples)

    def save(self, folder: Path) -> Bundle:
        bundle = self.bundle()
        bundle.save(folder)
        return bundle


def train(history: History, options: Options, progress: Progress = lambda stage, share: None) -> Trained:
    """Cross-validate the sensor models against an age-only Weibull, and fit the best to all lives."""
    torch.set_num_threads(1)  # the nets are so small that more threads only wait, and change the rounding
    check_names(options.unit or "hours", options.component)
    progress("Finding lives", 0.0)
    given, history = history, held(history)
    study = prepare(history, options)
    if history is not given:
        study.remarks.append(
            f"The {len(given.batch):,} rows hold only changes, so each value was repeated until the next."
        )
    rng = np.random.default_rng(options.seed)
    real = real_landmarks(study)
    checked = real.take(rng.permutation(len(real))[:_CHECKED])
    gappy = with_outages(deepcopy(checked), 0.3, rng).inputs

    simple = [_age_only(study, lives, options) for lives in study.training_masks]
    by_age = _held_out(study, simple, real)
    rivals = []
    for models in _sensor_models(study, real, options.seed, progress):
        candidates = [
            _candidate(base, model, study, real.inputs.take(lives[real.life]), gappy)
            for base, model, lives in zip(simple, models, study.training_masks, strict=True)
        ]
        rivals.append((candidates, _held_out(study, candidates, real)))

    metrics: dict[str, Any] = {"folds": study.folds, "age_only": by_age.figures(study.layout.life)}
    chosen, held_out = list(simple), by_age
    for k, lives in enumerate(study.training_masks if rivals else []):
        candidates, by_sensors = min(rivals, key=lambda rival: rival[1].total_loss(lives))
        metrics["sensors"] = by_sensors.figures(study.layout.life)  # in the end, the final model's
        held_out = by_sensors if beats(by_sensors, by_age, lives) else by_age
        if held_out is by_sensors:
            chosen[k] = _with_decision(candidates[k], by_sensors, study, lives)

    examples = as_inputs(checked.inputs, study.layout)
    final = _described(chosen[-1], study, metrics, examples)
    examples = replace(examples, attributes=examples.attributes[:, : len(final.manifest.attributes)])
    return Trained(history, options, study, final, chosen[:-1], held_out, examples)


def _sensor_models(
    study: Study, real: Landmarks, seed: int, progress: Progress
) -> Iterator[Sequence[Ensemble | HazardModel]]:
    """Each kind of model that suits the history. There is none if no signal or attribute bears on failure."""
    if not study.layout.signals:
        return
    rng = np.random.default_rng(seed)
    relevance = Relevance(real, study, rng)
    if not any(chosen.any() for chosen in relevance.among(study.training_masks[-1])):
        return
    if study.by_risk:
        progress("Weighing the symptoms", 0.5 if study.brief else 0.05)
        yield fit_hazard_models(study, real, relevance, seed)
    if not study.brief:
        yield fit_ensembles(study, relevance, rng, seed, progress)


def _age_only(study: Study, lives: Mask, options: Options) -> Candidate:
    """It keeps every signal, unused, so that a later model finds each machine's history in the store."""
    training = study.table.take(lives)
    fit = fit_weibull(training)
    manifest = Manifest(
        family="weibull",
        component=options.component,
        layout=replace(study.layout, signals=tuple(replace(s, used=False) for s in study.layout.signals)),
        mean_life=fit.mean,
        max_age=training.oldest,
        supported_age=training.oldest if study.outlived else None,
        notes={"scale": fit.scale, "shape": fit.shape},
    )
    return Candidate(manifest, graph_of(fit))


def _candidate(
    simple: Candidate, model: Ensemble | HazardModel, study: Study, seen: Inputs, examples: Inputs
) -> Candidate:
    layout = study.layout
    used = {signal.name for signal, used in zip(column_signals(layout), model.columns, strict=True) if used}
    used |= set(layout.named("condition")) if used else set()
    layout = replace(layout, signals=tuple(replace(s, used=s.name in used) for s in layout.signals))
    attributes = sorted({study.attributes[k].name for k in model.one_hot.source})
    manifest = msgspec.structs.replace(
        simple.manifest,
        family="sensor",
        layout=layout,
        attributes=study.attributes if attributes else (),
        notes={
            "attributes_used": attributes,
            "kind": "hazard" if isinstance(model, HazardModel) else "wear",
            "population_shape": simple.manifest.notes["shape"],  # a plan draws the lives of new parts from it
        },
    )
    return Candidate(manifest, export(model, layout, seen, examples))


def _with_decision(candidate: Candidate, held_out: HeldOut, study: Study, lives: Mask) -> Candidate:
    """With what the worker needs to choose a threshold for any costs, and to explain an alert."""
    used = [s.name for s in candidate.manifest.layout.signals if s.used and s.role == "sensor"]
    if not used:  # attributes alone make it a matter of the best age
        return candidate
    candidate = candidate.but(usual=usual_ranges(study, used, lives))
    if study.by_risk:
        return candidate.but(**risk_tradeoff(held_out, study, lives, _risk_span(study)))
    return candidate.but(
        look_ahead=_step(study.layout), **tradeoff(held_out, study.table, study.weight, lives)
    )


def _step(layout: Layout) -> float:
    """The usual age between readings."""
    return min([layout.life / 10, *(signal.step for signal in layout.signals)])


def _risk_span(study: Study) -> float:
    """Long enough to hold most of the failures that a symptom foretells."""
    span = max(min(2.5 * study.warning, study.layout.life / 10), 2 * _step(study.layout))
    return float(f"{span:.2g}")


def _held_out(study: Study, candidates: list[Candidate], landmarks: Landmarks) -> HeldOut:
    parts, spans = [], (study.layout.life, _step(study.layout), _risk_span(study))
    for fold, candidate in enumerate(candidates[:-1]):
        graph, rows = Graph(candidate.graph), np.flatnonzero(study.fold[landmarks.life] == fold)
        for start in range(0, len(rows), _CHUNK):
            some = landmarks.take(rows[start : start + _CHUNK])
            curves = graph(as_inputs(some.inputs, study.layout))
            parts.append(HeldOut.of(curves, some, study.weight[some.life], *spans))
    return HeldOut.join(parts)


def _described(final: Candidate, study: Study, metrics: dict[str, Any], examples: Inputs) -> Candidate:
    scores = risk_score(Survival.of(Graph(final.graph)(examples)).mean(), final.manifest.mean_life)
    cuts = _RARE_CUTS if study.outlived and final.manifest.risk_span else risk_cuts(scores)
    return final.but(risk_cuts=cuts, metrics=metrics, notes=size_of(study.lives) | final.manifest.notes)
