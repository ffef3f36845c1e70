"""The bulk reader against a stream of packets that is cut anywhere."""

import random
import select
import socket

import paho.mqtt.client as paho
import pytest
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import VariableByteIntegers

from wearline.mqtt.batch_client import BatchClient

PINGRESP = b"\xd0\0"


def publish(topic, payload, retained, packet_id, properties):
    body = len(topic.encode()).to_bytes(2) + topic.encode() + packet_id + properties + payload
    return bytes([0x30 | 2 * bool(packet_id) | retained]) + VariableByteIntegers.encode(len(body)) + body


@pytest.mark.parametrize("protocol", [paho.MQTTv311, paho.MQTTv5])
@pytest.mark.parametrize("seed", range(3))
def test_messages_of_any_size_are_read_and_acknowledged_wherever_the_stream_is_cut(protocol, seed):
    chance, sent, stream, expected = random.Random(seed), [], b"", b""
    for number in range(1, 150):
        size = chance.choice([0, 5, 110, 120, 600, 16_360, 16_384, 40_000]) + chance.randrange(12)
        sent.append((f"tøpic/{number}", chance.randbytes(size), chance.random() < 0.2))
        packet_id = number.to_bytes(2) * (chance.random() < 0.8)
        properties = chance.choice([b"\0", b"\2\1\1"]) * (protocol == paho.MQTTv5)
        stream += publish(*sent[-1], packet_id, properties) + PINGRESP * (chance.random() < 0.1)
        expected += packet_id and b"\x40\2" + packet_id
    client = BatchClient(CallbackAPIVersion.VERSION2, protocol=protocol, max_message=2**20)
    client._sock, broker = socket.socketpair()
    with client._sock, broker:
        client._sock.setblocking(False)
        while stream:
            size = chance.choice([1, 2, 700, 60_000])
            broker.sendall(stream[:size])
            stream = stream[size:]
            while client._at < len(client._buffer) or select.select([client._sock], [], [], 0)[0]:
                assert client.loop_read() == 0
        assert client.inbox == sent
        client.acknowledge()
        assert broker.recv(4096) == expected
