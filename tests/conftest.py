import logging
import os
from textwrap import dedent

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from tests.support.kafka import Kafka
from tests.support.models import save_wear_bundle
from tests.support.rabbitmq import RabbitMQ
from tests.support.servers import DEEP_QUEUE, Mosquitto, Redis

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of the modules loaded so far, which would make examples depend on test order.
providers._get_local_constants = Constants


@pytest.fixture
def redis_server(tmp_path):
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path, DEEP_QUEUE) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Shared: take new topics from `kafka.settings()`, and leave it running."""
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory):
    """Shared: leave it running, and leave no retained message under wearline/."""
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "state.db")
    return request.getfixturevalue("redis_server").url


@pytest.fixture(scope="session")
def wear_bundle(tmp_path_factory):
    """The folder of `tests.support.models.wear_model` as a bundle. Do not write to it."""
    folder = tmp_path_factory.mktemp("wear")
    save_wear_bundle(folder)
    return folder


@pytest.fixture
def write(tmp_path, caplog):
    """Writes a file and returns its path. What the reader reports is in `caplog.text`."""
    caplog.set_level(logging.INFO, "wearline")

    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(dedent(text).lstrip("\n").encode(encoding))
        return tmp_path / name

    return write
