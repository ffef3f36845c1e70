"""The clock steps for the worker's process alone, through libfaketime."""

import subprocess
import time

from tests.faults.plant import Plant
from tests.support.servers import program, wait_for
from tests.support.worker import publish
from wearline.mqtt.router import Router
from wearline.runtime.pipeline import TICK

DAY = 86400


class Clock:
    def __init__(self, folder):
        self._file = folder / "offset"
        asked = subprocess.run(
            [program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"], capture_output=True, check=True
        )
        self.env = {
            "LD_PRELOAD": asked.stdout.decode().strip(),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }
        self.set(0)

    def set(self, seconds):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+d}\n")
        draft.replace(self._file)


def test_the_clock_stepping_changes_no_state_and_no_alert(tmp_path, wear_bundle):
    clock = Clock(tmp_path)
    with Plant(tmp_path, wear_bundle, env=clock.env) as plant:
        for offset in (30 * DAY, -30 * DAY):
            plant.feed()
            clock.set(offset)
            time.sleep(TICK + 0.5)
            assert not plant.problems()
        plant.finish()
        stamped = int(plant.receiver.requests[-1].headers["webhook-timestamp"])
        assert stamped < time.time() - 29 * DAY  # the worker did see the step


def test_a_step_back_does_not_put_the_plants_readings_in_the_future(monkeypatch):
    router, true, steady = Router(), time.time(), time.monotonic()
    monkeypatch.setattr(time, "time", lambda: true - DAY)
    monkeypatch.setattr(time, "monotonic", lambda: steady + 3600)
    payloads = [b'{"machine": "a", "time": %d, "values": {"x": 1}}' % (true + s) for s in (3600, 4000)]
    decoded = router.decode([("wearline/in/a", payload, False) for payload in payloads])
    assert [item.time for item in decoded.items] == [int(true + 3600)]
    assert "in the future" in decoded.rejected[0].reason


def test_a_step_forward_neither_ages_nor_silences_a_machine(tmp_path, wear_bundle):
    clock = Clock(tmp_path)
    with Plant(tmp_path, wear_bundle, "sqlite", settings="silent_after = 6", env=clock.env) as plant:
        time.sleep(6)  # silence counts only once the worker has listened that long
        values = {"vibration": 2, "temperature": 60, "load": 1}
        publish(plant.broker.url, [{"machine": "fan", "time": time.time(), "values": values}])
        heard = time.monotonic()
        plant.worker.wait_for_readings(1)
        clock.set(30 * DAY)
        [alert] = wait_for(lambda: plant.receiver.accepted)
        assert alert["kind"] == "silent"
        assert time.monotonic() - heard > 5
        assert plant.worker.get("/api/machines/fan")["age"] < 1
