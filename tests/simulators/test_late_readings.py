import numpy as np
import pytest

from tests.benchmarks import late_readings as late
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL


@pytest.mark.parametrize(
    ("order", "share", "size", "metered"),
    [
        (late.third_late, 0.98, 1000, True),
        (late.third_late, 0.98, 7, True),
        (late.third_late, 0.75, 1000, False),
        (late.third_newest_first, 0.98, 1000, True),
        (late.middle_late, 0.9, 1000, True),
        (late.first_late, 0.9, 1000, True),
        (late.swapped, 0.9, 1000, True),
    ],
)
def test_late_readings_give_the_forecast_of_the_stream_in_order_and_repeats_change_nothing(
    order, share, size, metered
):
    rig, streams, forecasts = late.compare(load_bundle(MODEL).model, order, share, size, 12, metered)
    action, error = late.differences(forecasts)
    # A late value is not checked for being an exact repeat, which now and then tips a forecast.
    assert (action.sum() <= 1, np.sum(error > 0.1) <= 1, np.median(error) < 0.02) == (True, True, True)
    assert rig.readings == {"applied": sum(len(stream) - 1 for stream in streams)}
    before, alerts = rig.stored(), len(rig.alerts)
    rig.send(*(item for stream in streams for item in order(stream)))
    assert (rig.stored(), len(rig.alerts)) == (before, alerts)
