"""Every family as a bundle, alone and in a running worker."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.lifetimes import AN_HOUR, NEWER, inputs, lives_of, parts, remaining
from tests.support.servers import DEEP_QUEUE, Mosquitto, wait_for
from tests.support.worker import Listener, Worker, publish
from wearline.core.errors import WearlineError
from wearline.core.forecast.curves import Survival
from wearline.models.bundle import Graph, load_bundle
from wearline_training.export import lifetimes as export
from wearline_training.export.lifetimes import bundle_of, graph_of, inputs_of, mismatch
from wearline_training.lifetimes.families import FAMILIES
from wearline_training.lifetimes.fit import Options
from wearline_training.survival.weibull import Weibull

NAMES = [
    pytest.param(name, marks=pytest.mark.skipif(bool(f.missing()), reason=f"{name} is not installed"))
    for name, f in FAMILIES.items()
    if not f.modes
]
WITH_ATTRIBUTES = [name for name in NAMES if FAMILIES[name.values[0]].attributes]
OLD = {"usage": 9, "generation": "old"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each family's fit, model and folder."""
    folder, lives, found = tmp_path_factory.mktemp("families"), lives_of(parts(800)), {}
    for name, family in FAMILIES.items():
        if not (family.missing() or family.modes):
            fit = family.fit(lives, Options())
            bundle = bundle_of(name, fit, lives, "days", name)
            bundle.save(folder / name)
            found[name] = fit, bundle.model, folder / name
    return found


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    """One worker serves every family as a component. Returns its forecasts and alerts."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "wearline.toml").write_text(
        "".join(f"[[components]]\nmodel = '{t[2]}'\n" for t in trained.values())
    )
    machines = {"young": (50, OLD), "worn": (1200, OLD), "ancient": (5000, OLD), "bare": (300, {})}
    machines |= {"strange": (300, OLD | {"generation": "third"})}
    machines |= {f"usage-{hours}": (100, OLD) for hours in (3, 9, 15)}
    messages = [
        {"machine": m, "event": "installed", "meter": 0, "attributes": a} for m, (_, a) in machines.items()
    ]
    for machine, (age, _) in machines.items():
        values = {"usage": float(machine[6:])} if machine.startswith("usage") else {}
        messages.append({"machine": machine, "meter": age, "values": values})
    with (
        Mosquitto(folder, DEEP_QUEUE) as broker,
        Listener(broker.port) as listener,
        Worker(folder, "-c", "wearline.toml", "--mqtt", broker.url) as worker,
    ):
        publish(broker.url, messages)
        worker.wait_for_readings(len(machines))
        open_alerts = {alert["id"] for alert in worker.items("/api/alerts")}
        wait_for(lambda: open_alerts <= {alert["id"] for alert in listener.messages}, "the alerts")
        return worker.forecasts(), listener.messages


@pytest.mark.parametrize("name", NAMES)
def test_the_graph_matches_the_fitted_model_at_any_age_and_with_gaps(trained, name):
    fit, model, folder = trained[name]
    usage, generation = (
        np.resize(np.array([2, 9, None, 16, 40], object), 300),
        np.resize(["old", "new", "?"], 300),
    )
    given = inputs(model, np.linspace(0, 4000, 300), usage=usage, generation=generation)
    assert mismatch(fit, (folder / "model.onnx").read_bytes(), given) < 1e-5


def test_a_graph_that_differs_from_its_model_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "graph_of", lambda fit: graph_of(replace(fit, scale=fit.scale * 1.01)))
    with pytest.raises(WearlineError, match="differs from the fitted one"):
        export.weibull_bundle(100, 2).save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("name", NAMES)
def test_the_worker_scores_it_and_alerts_for_the_worn_part_only(trained, served, name):
    forecasts, alerts = served
    fit, ahead = trained[name][0], np.linspace(0, 8000, 16001)
    total = fit.cumulative_hazard(np.array([[9.0, 1.0]])[:, : len(fit.attributes)], 1200 + ahead[None])[0]
    assert forecasts["worn", name]["remaining_mean"] == pytest.approx(
        np.trapezoid(np.exp(total[0] - total), ahead), rel=0.005
    )
    raised = {(a["machine"], a["kind"]) for a in alerts if a["component"] == name and a["status"] == "firing"}
    assert {("worn", "replace"), ("ancient", "replace")} <= raised
    assert forecasts["young", name]["action"] == "run"
    assert not [kind for machine, kind in raised if machine == "young"]
    assert [forecasts[machine, name]["risk_group"] == "high" for machine in ("young", "ancient")] == [
        False,
        True,
    ]
    assert ["extrapolated" in forecasts[machine, name]["flags"] for machine in ("young", "ancient")] == [
        False,
        True,
    ]


@pytest.mark.parametrize("name", WITH_ATTRIBUTES)
def test_the_worker_flags_unknown_attributes(served, name):
    forecasts, _ = served
    assert forecasts["strange", name]["flags"] == ["unseen_category"]
    assert forecasts["bare", name]["flags"] == ["missing_attribute"]


def test_aft_recovers_the_effects_and_a_live_rise_in_usage_brings_the_replacement_forward(trained, served):
    usage, generation = load_bundle(trained["weibull-aft"][2]).manifest.notes["life_ratios"]
    assert abs(usage["coefficient"] - AN_HOUR) < 2 * usage["error"] < 0.015
    sign = 1 if generation["category"] == "new" else -1
    assert abs(sign * generation["coefficient"] - NEWER) < 2 * generation["error"] < 0.08
    due = np.array([served[0][f"usage-{hours}", "weibull-aft"]["replace_in"] for hours in (3, 9, 15)])
    assert np.diff(np.log(due + 100)) == pytest.approx([6 * usage["coefficient"]] * 2, rel=0.01)


@pytest.mark.parametrize("name", WITH_ATTRIBUTES)
def test_an_unknown_attribute_is_pooled_and_the_known_ones_still_count(trained, name):
    model = trained[name][1]
    curves = remaining(model, [0] * 4, usage=[9, 9, 9, 14], generation=["old", "new", "third", None])
    old, new, pooled, busy = curves.mean()
    assert old < pooled < new
    assert pooled == pytest.approx((old + new) / 2, rel=0.04)
    assert busy < 0.95 * pooled
    wild, missing = remaining(model, [0, 0], usage=[-9999, None], generation="old").mean()
    assert wild == missing


@pytest.mark.parametrize("name", NAMES)
def test_curves_rise_and_remaining_life_stays_short_at_any_great_age(trained, name):
    fit, model, _ = trained[name]
    ages = np.r_[getattr(fit, "knots", [0]), np.geomspace(1e-9, 1e15, 50)]
    for attributes in (OLD, {}, {"usage": 150, "generation": "old"}):
        curves = model.predict(inputs(model, ages, **attributes))
        assert np.diff(curves.grid).min() >= 0 and np.diff(curves.cumulative_hazard).min() >= -1e-6
        means = Survival.of(curves).mean()
        assert (means >= 0).all() and (means < 2000).all()
        assert (means[ages > 1e5] < 50).all()


@given(st.floats(-9, 15), st.floats(0.3, 200), st.floats(0, 20))
def test_a_weibull_bundle_is_exact_for_any_scale_shape_and_age(exponent, shape, reached):
    scale = 10**exponent
    age = scale * reached ** (1 / shape)
    curve = Survival.of(Graph(graph_of(Weibull(scale, shape)))(inputs_of(np.array([age]), np.empty((1, 0)))))
    for share in (0.05, 0.5, 0.95):
        exact = scale * (reached - np.log1p(-share)) ** (1 / shape) - age
        assert curve.quantile(share)[0] == pytest.approx(exact, rel=0.015 if shape < 0.5 else 0.005, abs=0)
