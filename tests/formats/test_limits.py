"""Just past each stated limit, a message is refused with the limit's figure."""

import json

import pytest

from tests.support.plant import Plant
from wearline.formats import rounds, sparkplug_births
from wearline.formats.decoded import MAX_MESSAGE
from wearline.formats.recent import Recent
from wearline.formats.settings import FORMATS, Topic
from wearline.formats.sparkplug_schema import Payload
from wearline_simulators.payloads import topics

JSON, VALUE = Topic(topic="json", format="json"), Topic(topic="v/{machine}/{signal}", format="value")
SPARKPLUG = Topic(topic="spBv1.0/#", format="sparkplug")
OWN, BIRTH = "wearline/in/m", "spBv1.0/g/NBIRTH/m"


def numbers(count):
    return {f"s{n}": 1 for n in range(count)}


def nested(depth):
    return {"machine": "m", "x": 1} if depth == 1 else {"machine": "m", "inner": nested(depth - 1)}


def template(depth):
    inner = {"double_value": 1} if depth == 1 else {"template_value": {"metrics": [template(depth - 1)]}}
    return {"name": b"t"} | inner


def birth(metrics):
    return Payload(metrics=metrics).SerializeToString()


LIMITS = {
    "name": (256, OWN, lambda n: {"machine": "m" * n, "values": {"x": 1}}),
    "name in a topic": (256, lambda n: f"v/{'m' * n}/x", lambda n: 1),
    "component": (256, OWN, lambda n: {"machine": "m", "meter": 1, "event": "failed", "component": "c" * n}),
    "signals": (2000, OWN, lambda n: {"machine": "m", "values": numbers(n)}),
    "signals in JSON": (2000, "json", lambda n: {"machine": "m"} | numbers(n)),
    "metrics": (2000, BIRTH, lambda n: birth([{"name": x.encode(), "double_value": 1} for x in numbers(n)])),
    "attributes": (200, OWN, lambda n: {"machine": "m", "attributes": numbers(n)}),
    "events": (10_000, OWN, lambda n: [{"machine": "m", "meter": 1, "event": "failed"}] * n),
    "items": (100_000, OWN, lambda n: b"[" + b",".join([b'{"machine":"m","values":{}}'] * n) + b"]"),
    "nesting": (32, "json", nested),
    "templates": (32, BIRTH, lambda n: birth([template(n)])),
    "one value": (1024, "v/m/x", lambda n: b"1".ljust(n)),
    "message": (MAX_MESSAGE, OWN, lambda n: b'{"machine": "m", "meter": 1}'.ljust(n)),
}


@pytest.mark.parametrize(("most", "topic", "payload"), LIMITS.values(), ids=LIMITS)
def test_input_is_taken_up_to_a_limit_and_refused_past_it(most, topic, payload):
    def send(size):
        return Plant(JSON, VALUE, SPARKPLUG).send(
            topic if isinstance(topic, str) else topic(size), payload(size)
        )

    at_the_limit = send(most)
    assert at_the_limit.items
    assert not at_the_limit.rejected
    assert str(most) in send(most + 1).reason.replace(",", "")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "payload", [b"[" * 100_000, b'{"a":' * 100_000, b"[" + b"0," * 100_000 + b"0]"], ids=len
)
def test_absurd_json_is_one_refusal_in_every_format(format, payload):
    topic = {"wearline": OWN, "sparkplug": "spBv1.0/plant/NDATA/gateway"}.get(format)
    topic = topic or topics(format)[0].topic.replace("#", "x")
    assert "cannot be decoded" not in Plant(*topics(format)).send(topic, payload).reason


def test_a_long_topic_is_refused():
    assert "1,024" in Plant(VALUE).send("v/m/" + "x" * 1024, 1).reason


def test_births_past_their_memory_are_refused_until_a_death_makes_room(monkeypatch):
    monkeypatch.setattr(sparkplug_births, "MAX_BYTES", 1000)
    plant, payload = Plant(SPARKPLUG), birth([{"name": b"x", "double_value": 1}])
    refused = [bool(plant.restart().send(f"{BIRTH}{n}", payload).rejected) for n in range(5)]
    assert refused == [False, False, False, True, True]
    assert plant.send("spBv1.0/g/NDEATH/m0", payload).send(f"{BIRTH}4", payload).readings


def test_values_past_the_waiting_room_go_on_at_once(monkeypatch):
    monkeypatch.setattr(rounds, "MAX_WAITING", 10)
    plant = Plant(VALUE).batch([(f"v/m{n}/x", json.dumps(n).encode(), False) for n in range(50)], flush=False)
    assert len(plant.readings) == 40
    assert len(plant.batch([]).readings) == 10


def test_notes_never_outgrow_their_bound():
    notes = Recent(100)
    for number in range(1000):
        notes.put(number, True, size=7)
        assert len(notes) <= 14
        assert number in notes
