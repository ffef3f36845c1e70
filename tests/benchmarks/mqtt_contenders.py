"""The contenders on MQTT. Each has a Mosquitto of its own, with the same settings."""

from contextlib import contextmanager

from tests.benchmarks.harness import Contender, Rival, Wearline, default_model
from tests.support.servers import DEEP_QUEUE, Mosquitto, Redis
from tests.support.worker import publish

SETTINGS = DEEP_QUEUE + "max_inflight_messages 1000\n"


def sender(broker):
    return lambda messages: publish(broker.url, [payload for _, payload in messages])


@contextmanager
def floor(folder):
    with (
        Mosquitto(folder, SETTINGS) as broker,
        Rival(folder, "tests.benchmarks.paho_rivals", broker.port) as rival,
    ):
        yield Contender(rival, sender(broker))


@contextmanager
def usual(folder):
    with (
        Mosquitto(folder, SETTINGS) as broker,
        Redis(folder) as store,
        Rival(folder, "tests.benchmarks.paho_rivals", broker.port, default_model(), store.url) as rival,
    ):
        yield Contender(rival, sender(broker), store)


@contextmanager
def wearline(folder):
    with (
        Mosquitto(folder, SETTINGS) as broker,
        Redis(folder) as store,
        Wearline(folder, "--model", default_model(), "--mqtt", broker.url, "--store", store.url) as worker,
    ):
        yield Contender(worker, sender(broker), store, broker)
