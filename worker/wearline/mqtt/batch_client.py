"""paho's client, made to read and acknowledge in bulk.

For each message paho makes four system calls and, under MQTT 5, builds its tables of properties: several times
what Wearline spends on the reading. tests/test_dependencies.py watches the private members used here.
"""

import io
import select
import socket
import struct
from contextlib import suppress
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

Message = tuple[str, bytes, bool]  # the topic, the payload, and whether the broker had retained it

_READ = 2**18
_HEADERS = 2**17  # room for a packet's topic and properties
_PUBACK = struct.Struct("!BBH")


class BatchClient(paho.Client):
    """Gathers messages in `inbox` instead of calling `on_message`. Subscribe at QoS 0 or 1."""

    def __init__(self, *arguments: Any, max_message: int, **options: Any) -> None:
        """A payload past `max_message` bytes is cut short, but left long enough to be rejected for its size."""
        super().__init__(*arguments, **options)
        self.unqueued_topic = ""  # that of the last message that came at QoS 0
        self._longest_packet = max_message + _HEADERS
        self.inbox: list[Message] = []
        self.inbox_bytes = 0
        self._ids: list[int] = []
        self._buffer, self._buffered = io.BytesIO(), 0
        self._has_properties = self.protocol == paho.MQTTv5

    def readable(self, timeout: float) -> bool:
        connection = self.socket()
        if connection is None:
            return False
        if self._buffer.tell() < self._buffered or (hasattr(connection, "pending") and connection.pending()):
            return True
        _hasten(connection)
        writing = [connection] if self.want_write() else []
        try:
            return bool(select.select([connection], writing, [], timeout)[0])
        except (OSError, ValueError):  # another thread has closed it
            return False

    def acknowledge(self) -> None:
        """Confirm everything in the inbox, in one write, and empty it."""
        ids = self._ids
        self.inbox, self.inbox_bytes, self._ids = [], 0, []
        if ids:
            self._packet_queue(
                paho.PUBACK, b"".join([_PUBACK.pack(paho.PUBACK, 2, mid) for mid in ids]), 0, 1
            )

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._buffer.read(bufsize):
            return data
        del self._in_packet["packet"][self._longest_packet :]
        data = super()._sock_recv(_READ)
        self._buffer, self._buffered = io.BytesIO(data), len(data)
        return self._buffer.read(bufsize)

    def _handle_publish(self) -> MQTTErrorCode:
        """The packet is the topic with its length, an id above QoS 0, any properties, then the payload."""
        flags, packet = self._in_packet["command"], self._in_packet["packet"]
        at = 2 + (packet[0] << 8 | packet[1])
        topic = packet[2:at].decode(errors="replace")
        if flags & 4:  # QoS 2, which we never ask for
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        if flags & 2:
            self._ids.append(packet[at] << 8 | packet[at + 1])
            at += 2
        elif not flags & 1 and not topic.startswith("$"):
            self.unqueued_topic = topic
        if self._has_properties:
            at = _after_properties(packet, at) if packet[at] else at + 1
        self.inbox.append((topic, bytes(packet[at:]), flags & 1 == 1))
        self.inbox_bytes += len(packet)
        return MQTTErrorCode.MQTT_ERR_SUCCESS


def _hasten(connection: object) -> None:
    """Mosquitto holds back further packets until TCP acknowledges the last, which Linux delays by up to 40 ms."""
    if hasattr(socket, "TCP_QUICKACK") and isinstance(connection, socket.socket):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _after_properties(packet: bytearray, at: int) -> int:
    length, width = VariableByteIntegers.decode(packet[at : at + 4])  # type: ignore[no-untyped-call]
    return int(at + width + length)
