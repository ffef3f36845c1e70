"""A real Apache Kafka on free loopback ports. `python -m tests.support.kafka` fetches its jars with Maven."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from itertools import chain, count
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.protocol.admin import CreateAclsRequest

from tests.support.certificates import Certificates
from tests.support.servers import SERVERS, Server, free_port, program, unavailable, wait_for
from tests.support.worker import Worker
from wearline.config.settings import KafkaSettings
from wearline.formats.wearline import encode

POM = Path(__file__).with_name("kafka-pom.xml")
JARS = SERVERS / "kafka"
USER, PASSWORD = "wearline", "s3cret-of-the-test"

# A test module's `pytestmark`. One process runs them all, so that they share a broker.
KAFKA_TESTS = [pytest.mark.kafka, pytest.mark.xdist_group("kafka")]

_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_SECURITY = "org.apache.kafka.common.security"
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listeners={listeners},CONTROLLER://127.0.0.1:{controller}
advertised.listeners={listeners}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,{protocols}
log.dirs=data
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=1048576
num.network.threads=1
num.io.threads=2
auto.create.topics.enable=false
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
ssl.keystore.type=PEM
ssl.keystore.location={certificates.server_pem}
ssl.truststore.type=PEM
ssl.truststore.location={certificates.ca}
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_{user}="{password}";
"""


def fetched():
    return (JARS / POM.name).exists() and (JARS / POM.name).read_bytes() == POM.read_bytes()


def fetch():
    if fetched():
        return
    if not shutil.which("mvn"):
        sys.exit("Fetching Kafka needs Maven and Java 17")
    print("Fetching Apache Kafka with Maven")
    shutil.rmtree(JARS, ignore_errors=True)
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
    if subprocess.run(["mvn", "-q", "-B", "-f", POM, goal, f"-DoutputDirectory={JARS}"]).returncode:
        sys.exit("Maven could not fetch Kafka")
    shutil.copy(POM, JARS)


class Kafka(Server):
    """One node, with a port for each security protocol. It creates no topic unasked."""

    def __init__(self, folder):
        if not fetched():
            unavailable("Kafka is not fetched: run `python -m tests.support.kafka`")
        self.ports = {name: free_port() for name in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")}
        self.port, self._numbers = self.ports["PLAINTEXT"], count()
        self.address = f"127.0.0.1:{self.port}"
        java = [program("java"), *_JVM, "-cp", JARS / "*"]
        super().__init__([*java, "kafka.Kafka", "kafka.properties"], Path(folder) / "kafka", "kafka")
        self.certificates = Certificates(self.folder)
        properties = _PROPERTIES.format(
            controller=free_port(),
            listeners=",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            protocols=",".join(f"{name}:{name}" for name in self.ports),
            certificates=self.certificates,
            security=_SECURITY,
            user=USER,
            password=PASSWORD,
        )
        (self.folder / "kafka.properties").write_text(properties)
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        storage = [
            "kafka.tools.StorageTool",
            "format",
            "-c",
            "kafka.properties",
            "-t",
            "wearlineTestCluster00A",
        ]
        done = subprocess.run([*java, *storage, *users], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def ready(self):
        try:
            return super().ready() and bool(self._admin(lambda admin: admin.describe_cluster())["brokers"])
        except Exception:  # it listens some time before it serves
            return False

    def _admin(self, action):
        async def run():
            async with _started(AIOKafkaAdminClient(bootstrap_servers=self.address)) as admin:
                return await action(admin)

        return asyncio.run(run())

    def create(self, topic, partitions=1):
        self._admin(lambda admin: admin.create_topics([NewTopic(topic, partitions, 1)]))
        self._wait_for_partitions(topic, partitions)

    def grow(self, topic, partitions):
        self._admin(lambda admin: admin.create_partitions({topic: NewPartitions(partitions)}))
        self._wait_for_partitions(topic, partitions)

    def allow_only_reading(self, topic):
        """For those who log in. The plain port may still do anything."""
        rule = CreateAclsRequest(2, topic, 3, f"User:{USER}", "*", 3, 3)  # a topic, by name: read, allowed
        self._admin(lambda admin: admin._send_request(rule))

    def expire(self, topic, before):
        """Delete the first partition's early records, as retention would."""
        self._admin(lambda admin: admin.delete_records({TopicPartition(topic, 0): RecordsToDelete(before)}))

    def _wait_for_partitions(self, topic, partitions):
        wait_for(lambda: len(self._partitions(topic)) == partitions, f"the partitions of {topic}")

    def _partitions(self, topic):
        described = self._admin(lambda admin: admin.describe_topics([topic]))[0]["partitions"]
        return [TopicPartition(topic, one["partition"]) for one in described]

    def settings(self, partitions=1, **changes):
        """Settings with a new input topic, alert topic and group."""
        name = f"test-{next(self._numbers)}"
        topics = {key: f"{name}.{key}" for key in ("topic", "alerts", "forecasts")}
        self.create(topics["topic"], partitions)
        self.create(topics["alerts"])
        return KafkaSettings(**{"brokers": self.address, "group": name, **topics, **changes})

    def send(self, topic, messages, **options):
        """Each message is a Reading or an Event, or the keyword arguments of aiokafka's `send`."""

        async def run():
            async with _started(AIOKafkaProducer(bootstrap_servers=self.address, **options)) as producer:
                sent = []
                for message in messages:
                    if not isinstance(message, dict):
                        message = {"key": message.machine.encode(), "value": encode([message])}
                    sent.append(await producer.send(topic, **message))
                await asyncio.gather(*sent)

        asyncio.run(run())

    def records(self, topic):
        """Everything in the topic, a partition at a time."""
        partitions = self._partitions(topic)

        async def run():
            consumer = AIOKafkaConsumer(bootstrap_servers=self.address, auto_offset_reset="earliest")
            async with _started(consumer):
                consumer.assign(partitions)
                records = []
                for partition, end in sorted((await consumer.end_offsets(partitions)).items()):
                    while await consumer.position(partition) < end:
                        records += (await consumer.getmany(partition, timeout_ms=100)).get(partition, [])
                return records

        return asyncio.run(run())

    def values(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def lag(self, settings):
        """The input's records past the group's committed offsets."""
        partitions = self._partitions(settings.topic)

        async def run():
            consumer = AIOKafkaConsumer(bootstrap_servers=self.address, group_id=settings.group)
            async with _started(consumer):
                ends = await consumer.end_offsets(partitions)
                return sum([end - (await consumer.committed(one) or 0) for one, end in ends.items()])

        return asyncio.run(run())


@asynccontextmanager
async def _started(client):
    try:
        await client.start()
        yield client
    finally:
        await (client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())


def config_file(folder, settings, more=""):
    """A wearline.toml with these Kafka settings."""
    values = {name: getattr(settings, name) for name in settings.__struct_fields__}
    lines = [
        f"{name} = {json.dumps(value, default=str)}" for name, value in values.items() if value is not None
    ]
    path = Path(folder) / f"{settings.group}-{free_port()}.toml"
    path.write_text("\n".join([more, "[kafka]", *lines, ""]))
    return path


def kafka_worker(folder, settings, model, store, *arguments, env=None):
    """Not yet started. A test's pauses are not its machines' silence."""
    config = config_file(folder, settings, "silent_after = 3600")
    return Worker(folder, "-c", config, "--model", model, "--store", store, *arguments, env=env)


class Bridge(Worker):
    def __init__(self, folder, settings, mqtt, *arguments, more=""):
        super().__init__(folder, "-c", config_file(folder, settings, more), "--mqtt", mqtt, *arguments)
        self.command[self.command.index("run")] = "bridge"


def owned_partitions(worker):
    lags = [sample for sample in worker.samples() if sample.name == "wearline_consumer_lag_messages"]
    return [int(sample.labels["partition"]) for sample in lags]


def wait_until_shared(workers, partitions):
    """Until each worker has some of the partitions, and each partition has one worker."""

    def shared():
        shares = [owned_partitions(worker) for worker in workers]
        return all(shares) and sorted(chain(*shares)) == list(range(partitions))

    wait_for(shared, lambda: "\n".join(worker.log[-1500:] for worker in workers), 180, every=0.3)


if __name__ == "__main__":
    fetch()
