"""The contenders on Kafka. They share a broker, and each has a topic and a group of its own."""

import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager

import msgspec

from tests.benchmarks.harness import Contender, Rival, Wearline, default_model
from tests.support.kafka import Kafka, config_file
from tests.support.servers import ROOT, SERVERS, Redis
from wearline.formats.items import Receipt
from wearline.formats.wearline import decode, encode
from wearline.kafka.producer import Producer
from wearline.kafka.records import key_hash

PARTITIONS = 4
QUIX = "quixstreams==3.28.1"

broker = Kafka


def _regrouped(messages, partitions):
    """Arrays stay as large, but each holds the machines of one partition, as a careful gateway's would."""
    size = len(msgspec.json.decode(messages[0][1])) if messages[0][1].startswith(b"[") else 1
    if size == 1:
        return messages
    homes = defaultdict(list)
    for _, payload in messages:
        for item in decode(payload, Receipt()):
            homes[key_hash(item.machine) % partitions].append(item)
    return [
        (own[at].machine, encode(own[at : at + size]))
        for own in homes.values()
        for at in range(0, len(own), size)
    ]


@contextmanager
def sender(settings):
    with Producer(settings) as producer:
        yield lambda messages: producer.send(_regrouped(messages, producer.partitions()))


@contextmanager
def _rival(folder, broker, module, store=None, python=sys.executable):
    settings, job = broker.settings(PARTITIONS), (default_model(), store.url) if store else ()
    with (
        sender(settings) as send,
        Rival(
            folder, f"tests.benchmarks.{module}", broker.address, settings.topic, *job, python=python
        ) as rival,
    ):
        yield Contender(rival, send, store)


def floor(folder, broker):
    return _rival(folder, broker, "faust_rivals")


@contextmanager
def usual(folder, broker):
    with Redis(folder) as store, _rival(folder, broker, "faust_rivals", store) as contender:
        yield contender


@contextmanager
def peer(folder, broker):
    with Redis(folder) as store, _rival(folder, broker, "quix_rival", store, _quix_python()) as contender:
        yield contender


def _quix_python():
    """Quix Streams pins libraries that Wearline's extras also need, so it has an environment of its own."""
    home = SERVERS / "quix"
    python, done = home / "bin" / "python", home / QUIX
    if not done.exists():
        print(f"Installing {QUIX} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, QUIX, "psutil", "pytest", "--editable", ROOT], check=True)
        done.touch()
    return python


def worker(folder, settings, store):
    """Not yet started."""
    config = config_file(folder, settings)
    return Wearline(folder, "--model", default_model(), "-c", config, "--store", store.url)


@contextmanager
def wearline(folder, broker):
    settings = broker.settings(
        PARTITIONS, session_timeout=60
    )  # outlasts the pause in which a backlog is sent
    with Redis(folder) as store, sender(settings) as send, worker(folder, settings, store) as running:
        yield Contender(running, send, store, broker)
