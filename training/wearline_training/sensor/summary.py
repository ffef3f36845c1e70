"""What `wearline train` tells its user."""

from wearline.models.bundle import Manifest
from wearline_training.reports.page import Block, Note, Table, number
from wearline_training.sensor.metrics import LAST
from wearline_training.sensor.train import Trained

_MOST_NAMES = 30
_FEW = 10


def verdict(manifest: Manifest) -> str:
    used = [signal.name for signal in manifest.layout.signals if signal.used]
    facts = manifest.notes.get("attributes_used", [])
    if manifest.family == "weibull":
        why = "they did not beat age alone on held-out lives"
        if "sensors" not in manifest.metrics:
            why = "no signal tells a failing part from others of its age"
        return (
            f"No gain from the sensors: {why}. The model is an age-only Weibull with scale "
            f"{number(manifest.notes['scale'])} {manifest.layout.unit} and shape {manifest.notes['shape']:.2f}."
        )
    if not used:
        return f"No gain from the sensors. The model uses age and {_listed(facts)}."
    return f"The sensors beat age alone on held-out lives. The model uses {_listed(used + facts)}."


def remarks(trained: Trained) -> list[str]:
    failures, found = trained.final.manifest.notes["failures"], list(trained.study.remarks)
    if failures < _FEW:
        found.append(f"With only {failures} failures, the model and these figures are rough.")
    if failures < len(trained.study.lives) / 4:
        found.append(
            "RMSE counts only the lives that failed, and these are the few short ones: go by the log loss. "
            "Forecasts beyond the oldest life on record are extrapolated."
        )
    return found


def size(manifest: Manifest) -> str:
    return "{readings:,} readings, {lives:,} lives of {machines:,} machines, {failures:,} failures".format(
        **manifest.notes
    )


def held_out_table(manifest: Manifest) -> Table:
    unit, near = manifest.layout.unit, number(LAST * manifest.layout.life)
    header = ["On held-out lives", f"RMSE, {unit}", f"In the last {near}", "90% interval covers", "Log loss"]
    rows = [
        [name, m["rmse"], m["rmse_near_failure"], _share(m["coverage"]), m["log_loss"]]
        for name, key in (("Sensor model", "sensors"), ("Age-only Weibull", "age_only"))
        if (m := manifest.metrics.get(key))
    ]
    return Table(header, rows, marked=0 if manifest.family == "sensor" else len(rows) - 1)


def _share(share: float | None) -> str:
    return "cannot tell" if share is None else f"{share:.0%}"


def summary(trained: Trained) -> list[Block]:
    manifest = trained.final.manifest
    return [
        f"{size(manifest)}. The mean life is {number(manifest.mean_life)} {manifest.layout.unit}.",
        held_out_table(manifest),
        verdict(manifest),
        *map(Note, remarks(trained)),
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
