"""A model that is loaded late must see what it would have seen had it served all along."""

from contextlib import ExitStack
from dataclasses import replace
from math import nan

import numpy as np
import pytest

from tests.support.keeping import Keeping
from tests.support.models import save_wear_bundle, wear_layout, wearing
from tests.support.rig import T0
from wearline import assume
from wearline.core.errors import WearlineError
from wearline.core.events import Event, Reading
from wearline.core.forecast.figures import describe
from wearline.core.layout import Normal, Running


def two_lives(step=1.0, time=T0):
    first = wearing("pump", 90, step=step, time=time)
    second = wearing("pump", 60, start=90, installed=90, step=step, time=time)
    return [*first, Event("pump", "replaced", first[-1].time, 90.0), *second]


def bundle(folder, **changes):
    save_wear_bundle(folder, wear_layout(**changes))
    return folder


def remaining_after(site, items):
    site.send(items)
    [forecast] = site.pipeline.census().forecasts
    return float(forecast["remaining_mean"])


def swapped_and_direct(tmp_path, first, then, items, **settings):
    with (
        Keeping(tmp_path / "late.db", first, **settings) as late,
        Keeping(tmp_path / "all.db", then) as direct,
    ):
        late.send(items[:-1])
        late.swap(then)
        return remaining_after(late, items[-1:]), remaining_after(direct, items)


@pytest.mark.parametrize("clock", ["both", "meter", "time"])
@pytest.mark.parametrize("first", ["no model", "other scales", "other signals"])
def test_the_forecast_is_as_if_the_model_had_served_all_along(tmp_path, wear_bundle, first, clock):
    items = two_lives(time=None if clock == "meter" else T0)
    if clock == "time":
        items = [replace(item, meter=nan) for item in items]
    changes = {
        "other scales": {"scales": (5.0, 30.0)},
        "other signals": {"signals": wear_layout().signals[1:]},
    }
    first = bundle(tmp_path / "first", **changes[first]) if first in changes else None
    late, direct = swapped_and_direct(tmp_path, first, wear_bundle, items)
    assert late == pytest.approx(direct, rel=1e-4)
    assert direct < 60  # a part that had lost its baseline would seem to have over 90 hours left


def test_running_time_that_was_counted_with_no_model_passes_to_the_models_unit(tmp_path):
    then = bundle(tmp_path / "then", unit="days")
    items = [replace(item, time=T0 + item.meter * 86400, meter=nan) for item in two_lives()]
    late, direct = swapped_and_direct(tmp_path, None, then, items)
    assert late == pytest.approx(direct, rel=1e-4)
    with Keeping(tmp_path / "late.db", then) as site:
        assert np.diff(site.history("pump").bins.position) == pytest.approx(1)


def test_a_thinned_history_rebuilds_nearly_the_same(tmp_path, wear_bundle):
    first = bundle(tmp_path / "first", scales=(5.0, 30.0))
    late, direct = swapped_and_direct(tmp_path, first, wear_bundle, two_lives(step=0.02), megabytes=0.04)
    assert late == pytest.approx(direct, rel=0.02)


@pytest.mark.parametrize("megabytes", [None, 0.03])
def test_standstills_that_no_rule_told_of_stay_out_of_the_rebuilt_averages(tmp_path, megabytes):
    then, items = bundle(tmp_path / "then", running=Running("load", 0.1)), []
    stopped = {"vibration": 0.0, "temperature": 20.0, "load": 0.0}
    for number, reading in enumerate(wearing("pump", 60, step=0.05)):
        items += [reading, *[Reading("pump", nan, reading.meter, stopped)] * 150 * (number % 200 == 50)]
    items = [replace(item, time=T0 + 180 * number) for number, item in enumerate(items)]
    late, direct = swapped_and_direct(tmp_path, None, then, items, megabytes=megabytes)
    assert late == pytest.approx(direct, rel=0.02)


def test_averages_older_than_the_history_are_not_given_up_unasked(tmp_path, wear_bundle):
    first, items, store = bundle(tmp_path / "first", scales=(5.0, 30.0)), two_lives(), tmp_path / "s.db"
    with Keeping(store, first, megabytes=0) as site:
        site.send(items[:-20])
    with Keeping(store, first, megabytes=1) as site:
        site.send(items[-20:-1])
        with pytest.raises(WearlineError, match=r"does not reach back far enough to rebuild 1 part \(pump\)"):
            site.swap(wear_bundle)
    with Keeping(store, wear_bundle, restart_averages=True) as site:
        assert 70 < remaining_after(site, items[-1:]) < 88  # it knows the last twenty hours


@pytest.mark.parametrize("megabytes", [None, 0])
@pytest.mark.parametrize("restart", [False, True])
def test_a_spell_under_an_age_only_model_loses_no_baseline(tmp_path, wear_bundle, megabytes, restart):
    """With no history too, as the state keeps up the averages that the model does not read."""
    assume(2, 100).save(tmp_path / "ages")
    items = two_lives()
    with Keeping(tmp_path / "all.db", wear_bundle) as site:
        direct = remaining_after(site, items)
    with ExitStack() as stack:
        site = stack.enter_context(Keeping(tmp_path / "s.db", wear_bundle, megabytes))
        for model, some in ((tmp_path / "ages", items[:110]), (wear_bundle, items[110:-1])):
            site.send(some)
            if restart:
                site.close()
                site = stack.enter_context(Keeping(tmp_path / "s.db", model, megabytes))
            else:
                site.swap(model)
        assert remaining_after(site, items[-1:]) == pytest.approx(direct, rel=1e-4)


def with_first_signal(folder, layout=None, **changes):
    first, *others = wear_layout().signals
    return bundle(folder, signals=(replace(first, **changes), *others), **layout or {})


def test_a_part_worn_beyond_the_range_of_training_is_not_taken_for_another_kind(tmp_path):
    then = with_first_signal(tmp_path / "then", seen_low=0.4, seen_high=4.0)
    with Keeping(tmp_path / "s.db") as site:
        site.send(wearing("pump", 95, time=T0))
        site.swap(then)
        site.send(wearing("pump", 10, start=95, time=T0))
        [forecast] = site.pipeline.census().forecasts
    told = describe("pump", "main", forecast)
    assert (told["action"], "unlike_training" in told["flags"]) == ("replace", False)


@pytest.mark.parametrize("rise", [0, 3])
@pytest.mark.parametrize("first", ["no model", "the same signals, unwatched"])
def test_a_change_from_before_the_model_came_is_not_learnt_as_normal(tmp_path, wear_bundle, first, rise):
    then = with_first_signal(tmp_path / "then", {"normal": Normal(3.0, 30.0)}, band=1.0)
    items = wearing("pump", 120, time=T0, rate=0)
    for reading in items[60:]:
        reading.values["vibration"] += rise
    with Keeping(tmp_path / "s.db", None if first == "no model" else wear_bundle) as site:
        site.send(items[:-2])
        site.swap(then)
        alerts = [alert for alert in site.send(items[-2:]) if alert.kind == "changed"]
    assert [alert.reasons[0]["drift"] for alert in alerts] == pytest.approx([rise] * bool(rise), abs=0.01)
