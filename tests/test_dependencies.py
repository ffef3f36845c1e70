"""What Wearline relies on in its libraries, beyond what they promise."""

import ast
import asyncio
import inspect
import sys
from importlib.metadata import packages_distributions, version
from operator import attrgetter

import paho.mqtt.client as paho
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from faust.transport.consumer import ThreadDelegateConsumer
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from mode.threads import ServiceThread
from packaging.utils import canonicalize_name

from tests.support.lowest import bound, requirements
from tests.support.servers import ROOT

# Methods that we call or override, with their first parameters. An override of one that has moved never runs.
METHODS = [
    ("paho-mqtt", paho.Client, "_sock_recv", ["bufsize"]),
    ("paho-mqtt", paho.Client, "_sock_close", []),
    ("paho-mqtt", paho.Client, "_packet_read", []),
    ("paho-mqtt", paho.Client, "_handle_publish", []),
    ("paho-mqtt", paho.Client, "_packet_queue", ["command", "packet", "mid", "qos"]),
    ("faust-streaming", AIOKafkaConsumerThread, "_create_consumer", ["loop"]),
    ("faust-streaming", AIOKafkaConsumerThread, "_ensure_consumer", []),
    ("faust-streaming", Consumer, "_new_consumer_thread", []),
    ("faust-streaming", Consumer, "verify_all_partitions_active", []),
    ("mode-streaming", ServiceThread, "on_crash", ["msg"]),
    ("aiokafka", GroupCoordinator, "check_errors", []),
    ("aiokafka", GroupCoordinator, "fetch_committed_offsets", ["partitions"]),
]
# Attributes that we set, or that exist only on a live connection, with the method that must still read them.
USES = [
    ("aiokafka", AIOKafkaConsumer.start, "self._isolation_level"),
    ("aiokafka", AIOKafkaConsumer.start, "self._fetch_max_wait_ms"),
    ("aiokafka", AIOKafkaConsumer.start, "self._fetcher"),
    ("aiokafka", AIOKafkaConsumer.start, "self._coordinator"),
    ("aiokafka", Fetcher.error_future.fget, "self._fetch_task"),
    ("faust-streaming", ThreadDelegateConsumer.__init__, "self._thread"),
    ("faust-streaming", AIOKafkaConsumerThread._ensure_consumer, "self._consumer"),
    ("mode-streaming", ServiceThread, "self.Worker"),
    ("paho-mqtt", paho.Client._packet_read, "self._sock_recv"),
    ("paho-mqtt", paho.Client._packet_read, "self._in_packet['command']"),
    ("paho-mqtt", paho.Client._packet_read, "self._in_packet['packet']"),
]


def moved(library, member):
    return (
        f"{library} {version(library)} has changed {member}, which wearline.mqtt or wearline.kafka relies on"
    )


@pytest.mark.parametrize(("library", "owner", "name", "parameters"), METHODS, ids=[row[2] for row in METHODS])
def test_a_private_method_is_where_it_was(library, owner, name, parameters):
    assert hasattr(owner, name), moved(library, name)
    _, *found = inspect.signature(getattr(owner, name)).parameters
    assert found[: len(parameters)] == parameters, moved(library, f"the parameters of {name}")


@pytest.mark.parametrize(("library", "user", "member"), USES, ids=[row[2] for row in USES])
def test_a_private_attribute_is_still_used(library, user, member):
    tree = ast.parse("if True:\n" * inspect.isfunction(user) + inspect.getsource(user))
    used = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Subscript)}
    assert member in used, moved(library, member)


@pytest.mark.parametrize(
    "member", ["_subscription.subscription", "_client.force_metadata_update", "_client.close"]
)
def test_a_kafka_consumer_has_its_private_parts(member):
    async def look():
        consumer = AIOKafkaConsumer()  # it connects only when started
        try:
            attrgetter(member)(consumer)
        except AttributeError:
            pytest.fail(moved("aiokafka", member))
        finally:
            await consumer.stop()

    asyncio.run(look())


def test_each_library_has_a_lower_bound_and_those_whose_private_members_we_use_an_upper_one():
    declared = requirements()
    assert [name for name, one in declared.items() if not bound(one, ">=")] == []
    assert {row[0] for row in METHODS + USES if not bound(declared[row[0]], "<")} == set()


def test_every_library_that_the_source_imports_is_declared():
    imported, declared, providers = set(), requirements(), packages_distributions()
    for folder in ("worker", "training", "simulators"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.partition(".")[0])
    theirs = {name for name in imported - sys.stdlib_module_names if not name.startswith("wearline")}
    installed = {name: set(map(canonicalize_name, providers[name])) for name in theirs & providers.keys()}
    assert [name for name, libraries in installed.items() if libraries.isdisjoint(declared)] == []
