"""The same job on Quix Streams, with the parts that it offers for one.

A stateful `apply` keeps each machine's averages in Quix's own store, RocksDB with a changelog topic. A batching sink
scores all of a checkpoint's readings together and writes each machine's latest forecast to Redis in one
transaction. Like `usual.py` it leaves out the rarer rules.

python -m tests.benchmarks.quix_rival TALLY BROKER TOPIC MODEL REDIS_URL
"""

import sys
from pathlib import Path

import numpy as np
import orjson
from quixstreams import Application
from quixstreams.sinks import BatchingSink

from tests.benchmarks.harness import Tally
from tests.benchmarks.usual import Usual
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import replace_in
from wearline.core.model import Inputs


class Forecasts(BatchingSink):
    def __init__(self, usual, done):
        super().__init__()
        self._usual, self._done, self._alerted = usual, done, set()

    def write(self, batch):
        latest = {item.key: item.value for item in batch}
        figures = self._score(np.frombuffer(b"".join(latest.values()), self._usual.blank.dtype))
        with self._usual.redis.pipeline() as commit:
            forecasts = {}
            for machine, *values in zip(
                latest, *(column.tolist() for column in figures.values()), strict=True
            ):
                forecast = dict(zip(figures, values, strict=True))
                forecasts[machine] = orjson.dumps(forecast)
                if not forecast["replace_in"] <= 0:
                    self._alerted.discard(machine)
                elif machine not in self._alerted:
                    self._alerted.add(machine)
                    commit.rpush("outbox", forecasts[machine])
            commit.hset("forecasts", mapping=forecasts).execute()
        self._done[0] += batch.size

    def _score(self, states):
        usual, installed = self._usual, states["installed"]
        age, first = states["usage"] - installed, states["first_usage"] - installed
        averages = np.concatenate((states["baseline"][:, None], states["averages"]), axis=1, dtype="f4")
        inputs = Inputs(age, first.astype("f4"), averages, np.zeros((len(states), 0), "f4"))
        survival = Survival.of(usual.model.predict(inputs))
        return {
            "age": age,
            "hazard": survival.hazard[0],
            "remaining_mean": survival.mean(),
            "remaining_median": survival.quantile(0.5),
            "remaining_low": survival.quantile(0.05),
            "remaining_high": survival.quantile(0.95),
            "failure_probability": survival.failure_probability(usual.horizon),
            "remaining_within_horizon": survival.mean_within(usual.horizon),
            "replace_in": replace_in(
                survival, usual.policy.planned_cost / usual.model.mean_life, usual.policy
            ),
        }


def main(tally, broker, topic, model, store):
    done, usual = Tally(tally).cell, Usual(Path(model), store)

    def update(message, kept):
        stored = None if "event" in message else kept.get_bytes("state")
        state = np.frombuffer(bytearray(stored or usual.blank.tobytes()), usual.blank.dtype)[0]
        if "event" in message:
            state["usage"] = state["installed"] = message["meter"]
        else:
            usual.update(state, message)
        kept.set_bytes("state", stored := state.tobytes())
        return None if "event" in message else stored

    # A checkpoint every second, not every five: forecasts wait for it.
    app = Application(broker, consumer_group=topic, auto_offset_reset="earliest", commit_interval=1)
    stream = app.dataframe(app.topic(topic, value_deserializer="json"))
    stream.apply(update, stateful=True).filter(bool).sink(Forecasts(usual, done))
    done[0] = 1
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
