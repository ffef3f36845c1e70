"""The usual way: for each message, read the state from Redis, update it, score it and write it back.

It is written for one reading at a time, not as Wearline's engine on batches of one, which would cost more.
It keeps the same averages, runs the same model and makes the same decision. It leaves out the rarer rules
(odd meters, frozen sensors, reasons, charts, fencing), so it costs less than the whole job would.
"""

import json

import numpy as np
import redis

from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, horizon_of, replace_in
from wearline.core.model import Inputs
from wearline.core.signals.averages import Channels
from wearline.core.signals.checks import Checks
from wearline.core.state import blank
from wearline.models.bundle import load_bundle


class Usual:
    def __init__(self, folder, url):
        self.model, self.redis, self.policy = load_bundle(folder).model, redis.Redis.from_url(url), Policy()
        self.layout = layout = self.model.layout
        self.channels, self.blank = Channels(layout), blank(layout)
        self.checks = Checks(layout, self.channels.slopes)
        self.names, self.horizon = layout.names, horizon_of(self.model, self.policy)

    def handle(self, payload):
        """Returns the number of readings committed."""
        message = json.loads(payload)
        key = f"usual:{message['machine']}"
        stored = None if "event" in message else self.redis.get(key)
        state = np.frombuffer(bytearray(stored or self.blank.tobytes()), self.blank.dtype)[0]
        if "event" in message:
            state["usage"] = state["installed"] = message["meter"]
            self.redis.set(key, state.tobytes())
            return 0
        self.update(state, message)
        forecast = self.score(state)
        with self.redis.pipeline() as commit:
            if forecast["action"] == "replace" and not state["raised"][0]:
                state["raised"][0] = 1
                commit.rpush("usual-outbox", json.dumps(forecast))
            commit.set(key, state.tobytes()).set(f"{key}:forecast", json.dumps(forecast)).execute()
        return 1

    def update(self, state, message):
        checks, channels, meter = self.checks, self.channels, message["meter"]
        values = np.array([message["values"].get(name, np.nan) for name in self.names])
        usable = (message["time"] > state["last_time"]) & (values >= checks.low) & (values <= checks.high)
        weight = np.where(usable, np.minimum(meter - state["last_usage"], channels.baseline), 0)[
            channels.source
        ]
        state["last_time"][usable], state["last_usage"][usable], state["usage"] = (
            message["time"],
            meter,
            meter,
        )
        state["first_usage"] = np.fmin(state["first_usage"], meter)

        centred = values - channels.intercept
        linear = centred[channels.conditions]
        terms = np.concatenate((linear, linear[channels.pairs[0]] * linear[channels.pairs[1]]))
        newest = np.concatenate(((centred - terms @ channels.coefficients)[channels.sensors], terms))
        early = state["exposure"] < channels.baseline
        state["exposure"] += weight
        covered = np.maximum(state["exposure"], 1e-20)
        share = np.vstack(
            (weight / covered, np.expm1(weight * channels.rates) / np.expm1(covered * channels.rates))
        )
        state["averages"] += share * (np.where(weight > 0, newest, 0) - state["averages"])
        state["baseline"][early] = state["averages"][0, early]

    def score(self, state):
        age, first = np.array([state["usage"], state["first_usage"]]) - state["installed"]
        averages = np.vstack((state["baseline"], state["averages"]), dtype="f4")[None]
        inputs = Inputs(np.array([age]), np.array([first], "f4"), averages, np.zeros((1, 0), "f4"))
        survival = Survival.of(self.model.predict(inputs))
        figures = {
            "hazard": survival.hazard[0],
            "remaining_mean": survival.mean(),
            "remaining_median": survival.quantile(0.5),
            "remaining_low": survival.quantile(0.05),
            "remaining_high": survival.quantile(0.95),
            "failure_probability": survival.failure_probability(self.horizon),
            "remaining_within_horizon": survival.mean_within(self.horizon),
            "replace_in": replace_in(survival, self.policy.planned_cost / self.model.mean_life, self.policy),
        }
        forecast = {name: float(value[0]) for name, value in figures.items()}
        return forecast | {"age": age, "action": "replace" if forecast["replace_in"] <= 0 else "run"}
