"""Simulated tables of lives, and the lifetime commands run in this process."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from tests.support.servers import data_folder
from wearline.cli import main
from wearline.core.forecast.curves import Survival
from wearline.files.lifetimes import Lifetimes
from wearline_training.export.lifetimes import inputs_of
from wearline_training.survival.columns import Columns, screen

SCALE, SHAPE, NEWER, AN_HOUR = 1000.0, 3.0, 0.4, -0.06


def parts(count=400, seed=0, shape=SHAPE, watched=3000, inspections=False):
    """Two generations, in daily use of N(9 h, 3 h). NEWER and AN_HOUR are the true effects on log life."""
    random = np.random.default_rng(seed)
    usage, new = random.normal(9, 3, count).clip(0.5), random.random(count) < 0.5
    life = SCALE * np.exp(NEWER * new + AN_HOUR * (usage - 9)) * random.weibull(shape, count)
    end = random.uniform(0, watched, count)
    end = np.ceil(end / 300) * 300 if inspections else end
    columns = {"days": np.minimum(life, end), "failed": (life <= end).astype(int)}
    return pd.DataFrame(columns | {"usage": usage.round(2), "generation": np.where(new, "new", "old")})


def bathtub(count=2000, seed=0):
    """Early failures of W(3000, 0.5) compete with wear of W(1000, 5)."""
    random = np.random.default_rng(seed)
    days = np.minimum(3000 * random.weibull(0.5, count), 1000 * random.weibull(5, count))
    return pd.DataFrame({"days": days, "failed": 1})


def inspected(frame, every=300):
    """Failures as found by inspection. Those before the first are left-censored."""
    upper = np.where(frame.failed, np.ceil(frame.days / every) * every, np.nan)
    passed = np.floor(frame.days / every) * every
    return frame.assign(days=passed, upper=upper)[(passed > 0) | (frame.failed > 0)].reset_index(drop=True)


def screened(frame, **choices):
    """Columns called `entry`, `weight` and `upper` play those parts."""
    roles = ["days", "failed", "entry", "weight", "upper"]
    days, failed, entry, weight = (
        frame.assign(entry=frame.get("entry", 0), weight=frame.get("weight", 1))[roles[:4]].to_numpy(float).T
    )
    others = frame.drop(columns=roles, errors="ignore").reset_index(drop=True)
    others = others.apply(lambda column: column.astype(float if column.dtype.kind in "if" else object))
    upper = frame.upper.to_numpy() if "upper" in frame else None
    table = Lifetimes(days, failed > 0, entry, weight, upper, np.arange(len(frame)) + 2, others)
    return screen(table, Columns(**choices))


def lives_of(frame, **choices):
    return screened(frame, **choices).lives


def flags(frame, folder, name="lives.csv"):
    """Writes the table, and returns the flags that read it."""
    frame.to_csv(folder / name, index=False)
    roles = [word for role in ("entry", "weight", "upper") if role in frame for word in (f"--{role}", role)]
    return ["--lifetimes", folder / name, "--duration", "days", "--event", "failed", *roles]


def public(name):
    columns = ("lifetime", "broken") if name.startswith("maintenance") else ("time", "event")
    path = data_folder("lifetimes") / f"{name}.csv"
    return ["--lifetimes", path, "--duration", columns[0], "--event", columns[1]]


def run(*arguments):
    """The command's output."""
    result = CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def refusal(*arguments):
    result = CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code != 0, result.stdout
    return result.stderr


def analysis(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run("analyze", *arguments, "--json"), parse_constant=refuse)


def inputs(model, ages, **attributes):
    """Each attribute is one value, or one for each age."""
    ages = np.atleast_1d(np.asarray(ages, float))
    values = np.empty((len(ages), len(model.attributes)))
    for place, attribute in enumerate(model.attributes):
        given = np.broadcast_to(np.array(attributes.get(attribute.name), object), len(ages))
        values[:, place] = [attribute.encode(value) for value in given]
    return inputs_of(ages, values)


def remaining(model, ages, **attributes):
    """Remaining life, through the ONNX graph."""
    return Survival.of(model.predict(inputs(model, ages, **attributes)))
