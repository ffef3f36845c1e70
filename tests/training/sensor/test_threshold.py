"""How the worker acts on what training recorded."""

from dataclasses import replace

import pytest

from tests.support.models import wear_model, wearing
from tests.support.rig import Rig
from wearline.core.policy import Policy, sensed_cost_rate


def test_a_threshold_above_the_exact_one_is_taken_only_if_it_is_clearly_cheaper():
    def threshold(doubt):
        record = {"tradeoff": ((0, 40), (0, 50), (0, 95), (1, 100)), "thresholds": (0.001, 0.003, 0.02, 1)}
        return sensed_cost_rate(replace(wear_model(), **record, doubt=doubt), Policy(1, 5)) / 4

    assert threshold(0.01) == pytest.approx(0.02)
    assert threshold(0.3) == pytest.approx(0.003)


def test_what_falls_due_before_the_next_reading_is_called_for_now():
    def alerted(look_ahead):
        rig = Rig(replace(wear_model(), look_ahead=look_ahead)).send(*wearing("m", 99))
        return next(alert.forecast["age"] for alert in rig.alerts if alert.kind == "replace")

    assert alerted(5.0) < alerted(0.0) - 3
