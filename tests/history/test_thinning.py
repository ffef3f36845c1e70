from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearline.history import series
from wearline.history.bins import RUNNING, TIMED, Renewal
from wearline.history.thinning import thin_series

T0, HOUR = 1.7e9, 3600.0


def recorded(values, signals=("x",), start=0, running=True, timed=True):
    """A series of hourly readings."""
    values = np.array(values, np.float32).reshape(-1, len(signals))
    hours = start + np.arange(1.0, len(values) + 1)
    flags = np.broadcast_to(TIMED * timed + RUNNING * np.asarray(running), len(values))
    time = T0 + HOUR * hours if timed else np.full(len(values), nan)
    return series.header(signals) + series.reading_records(time, hours, flags, values).tobytes()


def thinned(data, room, renewals=(), ranges=None):
    [result] = thin_series([data], [room], [renewals], ranges or {})
    assert len(result) <= room
    return series.decode_one(result)


@given(st.integers(0, 10**6), st.lists(st.integers(1, 300), min_size=1, max_size=5), st.booleans())
def test_however_often_it_is_thinned_each_bin_has_the_mean_and_extremes_of_its_readings(seed, lots, timed):
    random, data, start = np.random.default_rng(seed), b"", 0
    values = random.normal(50, 10, (sum(lots), 2)).astype(np.float32)
    values[random.random(values.shape) < 0.3] = nan
    for count in lots:
        data += recorded(values[start : start + count], ("x", "y"), start, timed=timed)
        [data] = thin_series([data], [int(random.integers(100, 3000))], [[]], {})
        start += count
    bins = series.decode_one(data)
    assert bins.position[-1] == len(values)
    for place, readings in enumerate(np.split(values, bins.position[:-1].astype(int))):
        for column, its in enumerate(readings.T):
            its = its[~np.isnan(its)]
            found = [x[place, column] for x in (bins.weight, bins.mean, bins.low, bins.high)]
            expected = [len(its), its.mean(), its.min(), its.max()] if len(its) else [0, nan, nan, nan]
            assert found == pytest.approx(expected, rel=1e-5, nan_ok=True)


def test_machines_thinned_together_come_out_as_they_do_alone():
    random = np.random.default_rng(0)
    alone = [
        recorded(random.random(n * len(names)), names)
        for n, names in ((90, ("x",)), (40, ("y", "z")), (70, ("x",)))
    ]
    alone.append(b"")
    room, renewals = [500, 700, 300, 500], [[], [], [Renewal("failed", nan, 33.0, 33.0)], []]
    expected = [
        thin_series([one], [its], [ends], {})[0] for one, its, ends in zip(alone, room, renewals, strict=True)
    ]
    assert thin_series(alone, room, renewals, {}) == expected


def test_old_bins_are_wide_but_the_run_up_to_a_failure_stays_fine():
    renewals = [Renewal("failed", nan, 3001.0, 3001.0), Renewal("replaced", T0 + 6003.5 * HOUR, nan, 6003.5)]
    ends = thinned(recorded(np.zeros(10_000)), 10_000, renewals).position

    def bins_before(hour):
        return np.count_nonzero((ends > hour - 200) & (ends <= hour))

    assert {3001, 6003} <= set(ends)
    assert bins_before(3001) >= 0.8 * bins_before(10_000)
    assert bins_before(3001) >= 5 * bins_before(6003) > 0


def test_a_mean_is_of_the_running_machine_and_of_believable_values():
    data = recorded([5, 7, 0, -9999, np.inf], running=np.array([1, 1, 0, 1, 1]))
    bins = thinned(data, 50, ranges={"x": (-1, 100)})
    assert [bins.mean.item(), bins.low.item(), bins.high.item()] == pytest.approx([6, -9999, 7], abs=0.01)


def test_a_constant_stays_exact_and_huge_values_do_not_overflow():
    bins = thinned(recorded([518.67, 3e38] * 999, ("x", "y")), 400)
    assert (bins.mean == np.float32([518.67, 3e38])).all()


def test_a_damaged_series_gives_what_can_be_read_and_says_so(caplog):
    assert len(series.decode_one(recorded(range(5)) + b"?rubbish")) == 5
    assert "damaged" in caplog.text
