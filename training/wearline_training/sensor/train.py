"""Training from readings and events: `train(history, options).save(folder)`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from wearline.core.arrays import Mask
from wearline.core.forecast.curves import Survival, risk_score
from wearline.core.layout import Layout
from wearline.core.model import Attribute, Inputs, Model
from wearline.files.history import History
from wearline.models.bundle import Bundle, Graph, Manifest, make_bundle, model_of
from wearline_training.export.lifetimes import check_names, graph_of
from wearline_training.export.sensor import as_inputs, export
from wearline_training.sensor.augment import with_outages
from wearline_training.sensor.ensemble import Ensemble
from wearline_training.sensor.fitting import Progress, fit_ensembles, real_landmarks
from wearline_training.sensor.metrics import HeldOut, beats, tradeoff
from wearline_training.sensor.study import Options, Study, prepare
from wearline_training.sensor.traces import Landmarks, column_signals
from wearline_training.survival.risk import risk_cuts
from wearline_training.survival.weibull import fit_weibull

__all__ = ["Options", "Trained", "train"]

_CHECKED, _CHUNK = 500, 2000  # landmarks


@dataclass(frozen=True)
class Candidate:
    manifest: Manifest
    graph: bytes

    @property
    def model(self) -> Model:
        return model_of(self.manifest, self.graph)

    def but(self, **changes: Any) -> "Candidate":
        return Candidate(msgspec.structs.replace(self.manifest, **changes), self.graph)


@dataclass(frozen=True)
class Trained:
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
    """Cross-validate a sensor model against an age-only Weibull, and fit the better of the two to all lives."""
    torch.set_num_threads(1)  # the nets are so small that more threads only wait, and change the rounding
    check_names(options.unit or "hours", options.component)
    progress("Finding lives", 0.0)
    study = prepare(history, options)
    rng = np.random.default_rng(options.seed)
    real = real_landmarks(study)
    checked = real.take(rng.permutation(len(real))[:_CHECKED])
    training_masks = [study.fold != fold for fold in range(study.folds + 1)]

    chosen = [_age_only(study, lives, options) for lives in training_masks]
    held_out = by_age = _held_out(study, chosen, real)
    metrics: dict[str, Any] = {"folds": study.folds, "age_only": by_age.figures(study.layout.life)}
    if ensembles := fit_ensembles(study, real, options.seed, progress):
        progress("Exporting", 0.95)
        examples = with_outages(checked.take(np.arange(len(checked))), 0.3, rng).inputs  # on a copy
        learnt = [
            _sensor_model(simple, ensemble, study, real.inputs.take(lives[real.life]), examples)
            for simple, ensemble, lives in zip(chosen, ensembles, training_masks, strict=True)
        ]
        by_sensors = _held_out(study, learnt, real)
        metrics["sensors"] = by_sensors.figures(study.layout.life)
        better = [beats(by_sensors, by_age, lives) for lives in training_masks]
        for k in np.flatnonzero(better):
            chosen[k] = learnt[k].but(**tradeoff(by_sensors, study.table, study.weight, training_masks[k]))
        held_out = by_sensors if better[-1] else by_age

    examples = as_inputs(checked.inputs, study.layout)
    final = _described(chosen[-1], study, metrics, examples)
    kept = examples.attributes[:, : len(final.manifest.attributes)]
    return Trained(study, final, chosen[:-1], held_out, replace(examples, attributes=kept))


def _age_only(study: Study, lives: Mask, options: Options) -> Candidate:
    """It keeps every signal, unused, so that a later model finds each machine's history in the store."""
    taught = study.table.take(lives)
    fit = fit_weibull(taught)
    manifest = Manifest(
        family="weibull",
        component=options.component,
        layout=replace(study.layout, signals=tuple(replace(s, used=False) for s in study.layout.signals)),
        mean_life=fit.mean,
        max_age=taught.oldest,
        notes={"scale": fit.scale, "shape": fit.shape},
    )
    return Candidate(manifest, graph_of(fit))


def _sensor_model(
    simple: Candidate, ensemble: Ensemble, study: Study, seen: Inputs, examples: Inputs
) -> Candidate:
    features, layout = ensemble.features, study.layout
    used = {signal.name for signal, gain in zip(column_signals(layout), features.gain, strict=True) if gain}
    used |= set(layout.named("condition")) if used else set()
    layout = replace(layout, signals=tuple(replace(s, used=s.name in used) for s in layout.signals))
    facts = sorted({study.attributes[k].name for k in features.facts.source})
    attributes: tuple[Attribute, ...] = study.attributes if facts else ()
    manifest = msgspec.structs.replace(
        simple.manifest,
        family="sensor",
        layout=layout,
        attributes=attributes,
        look_ahead=_step(layout) if used else 0.0,
        notes={"attributes_used": facts},
    )
    return Candidate(manifest, export(ensemble, layout, seen, examples))


def _step(layout: Layout) -> float:
    """The usual age between readings."""
    return min([layout.life / 10, *(signal.step for signal in layout.signals)])


def _held_out(study: Study, candidates: list[Candidate], landmarks: Landmarks) -> HeldOut:
    parts = []
    for fold, candidate in enumerate(candidates[:-1]):
        graph, rows = Graph(candidate.graph), np.flatnonzero(study.fold[landmarks.life] == fold)
        for start in range(0, len(rows), _CHUNK):
            held = landmarks.take(rows[start : start + _CHUNK])
            curves, weight = graph(as_inputs(held.inputs, study.layout)), study.weight[held.life]
            parts.append(HeldOut.of(curves, held, weight, study.layout.life, _step(study.layout)))
    return HeldOut.join(parts)


def _described(final: Candidate, study: Study, metrics: dict[str, Any], examples: Inputs) -> Candidate:
    scores = risk_score(Survival.of(Graph(final.graph)(examples)).mean(), final.manifest.mean_life)
    size = {
        "machines": len({life.machine for life in study.lives}),
        "lives": len(study.lives),
        "failures": sum(life.failed for life in study.lives),
        "readings": sum(len(life.rows) for life in study.lives),
    }
    return final.but(risk_cuts=risk_cuts(scores), metrics=metrics, notes=size | final.manifest.notes)
