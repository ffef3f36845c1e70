"""The components that the settings call for, each with its bundle loaded."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from wearline.config.settings import ComponentSettings, Settings
from wearline.core.errors import WearlineError
from wearline.core.events import name_problem
from wearline.core.layout import NO_MODEL, Layout, Limit, Running
from wearline.core.model import Model
from wearline.core.parts import Component
from wearline.models.bundle import Bundle, Manifest, load_bundle


@dataclass(frozen=True)
class Served:
    component: Component
    manifest: Manifest


def entries(settings: Settings) -> list[ComponentSettings]:
    """`model` comes last, so it serves the machines that no entry of its component's name claims."""
    return [*settings.components, *([ComponentSettings(model=settings.model)] if settings.model else [])]


def load_catalog(settings: Settings, fallback: Bundle | None = None, optional: bool = False) -> list[Served]:
    """A `fallback` that is already in memory serves as the top-level `model` would.

    If models are `optional` and there are none, the one component gives no forecasts.
    """
    bundles = [(entry, load_bundle(entry.model)) for entry in entries(settings)]
    if fallback:
        bundles.append((ComponentSettings(model=Path("the model")), fallback))
    if not bundles and optional:
        model = Model.without_forecasts(_adjusted(NO_MODEL, ComponentSettings(model=Path()), settings))
        return [
            Served(Component(model), Manifest(family="none", layout=model.layout, mean_life=model.mean_life))
        ]
    if not bundles:
        raise WearlineError("no model: pass `model=DIR`, or list [[components]] in the configuration")
    catalog: list[Served] = []
    for entry, bundle in bundles:
        name = bundle.manifest.component if entry.name is None else entry.name
        if problem := name_problem(name):
            raise WearlineError(f"the component's name {problem}")
        for earlier in (served.component for served in catalog):
            if earlier.name == name and earlier.machines == ("*",) and not earlier.where:
                raise WearlineError(
                    f"{entry.model} would serve no machine, because an earlier model serves every {name!r}: "
                    "give each component a `name`, or limit the earlier one with `machines` or `where`"
                )
        model = replace(bundle.model, layout=_adjusted(bundle.model.layout, entry, settings))
        component = Component(model, settings.policy.resolve(entry), name, entry.machines, entry.where)
        catalog.append(Served(component, bundle.manifest))
    known = {name for served in catalog for name in served.manifest.layout.names}
    if unknown := sorted({name for name, one in settings.signals.items() if one.checks()} - known):
        raise WearlineError(f"[signals] names {unknown[0]!r}, which no model reads")
    return catalog


def _adjusted(layout: Layout, entry: ComponentSettings, settings: Settings) -> Layout:
    given = settings.signals
    signals = [replace(s, **given[s.name].checks()) if s.name in given else s for s in layout.signals]
    return replace(
        layout,
        signals=tuple(signals),
        limits=_limits(settings),
        running=parse_running(running) if (running := entry.running or settings.running) else layout.running,
        rollover=entry.rollover or settings.rollover or layout.rollover,
        max_gap=entry.max_gap or settings.max_gap or layout.max_gap,
    )


def _limits(settings: Settings) -> tuple[Limit, ...]:
    limits = (Limit(name, one.alarm_above, one.alarm_below) for name, one in sorted(settings.signals.items()))
    return tuple(limit for limit in limits if (limit.above, limit.below) != (None, None))


def parse_running(text: str) -> Running:
    """`speed > 100`, or the name of a signal that is above 0 while the machine runs."""
    match = re.fullmatch(r"\s*([^<>=]*[^<>=\s])\s*(?:>\s*([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)\s*)?", text)
    if not match:
        raise WearlineError(f"cannot read the running condition {text!r}: write it like 'speed > 100'")
    return Running(match[1], float(match[2] or 0))
