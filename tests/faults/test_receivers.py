import time

import pytest

from tests.faults import history
from tests.faults.plant import OUTAGE, Plant
from tests.support.servers import wait_for


@pytest.mark.parametrize("fault", ["down", "slow", "500"])
def test_a_failing_receiver_holds_up_no_other_and_misses_nothing(tmp_path, wear_bundle, fault):
    with Plant(tmp_path, wear_bundle, "sqlite") as plant:
        receiver, worker = plant.receiver, plant.worker
        plant.feed()
        if fault == "down":
            receiver.stop()
        receiver.delay, receiver.answer = 8 * (fault == "slow"), 500 if fault == "500" else 200
        plant.feed()
        plant.settle()
        so_far = history.Replayed(wear_bundle, plant.sent)
        wait_for(lambda: len(plant.bystander.accepted) >= len(so_far.alerts))
        so_far.check_alerts(plant.bystander.accepted)
        worker.wait_for_metric("wearline_deliveries_total", 1, sink="webhook", outcome="failed")
        worker.wait_for_metric("wearline_outbox_alerts", 1, sink="webhook")
        time.sleep(OUTAGE)
        assert not plant.problems()  # readings are still scored, and a restart would not help
        receiver.delay, receiver.answer = 0, 200
        if fault == "down":
            receiver.start()
        plant.finish()
