"""paho's client, made to read and acknowledge in bulk.

For each message paho makes four system calls and, under MQTT 5, builds its tables of properties: several times
what Wearline spends on the reading. tests/test_dependencies.py watches the private members used here.
"""

import select
import socket
from contextlib import suppress
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

Message = tuple[str, bytes, bool]  # the topic, the payload, and whether the broker had retained it

_READ = 2**18
_HEADERS = 2**17  # room for a packet's topic and properties
_PUBACK = bytes((paho.PUBACK, 2))  # and then the packet id
_TYPE_AND_QOS_2 = 0xF4


class BatchClient(paho.Client):
    """Gathers messages in `inbox` instead of calling `on_message`. Subscribe at QoS 0 or 1."""

    def __init__(self, *arguments: Any, max_message: int, **options: Any) -> None:
        """A payload past `max_message` bytes is cut short, but left long enough to be rejected for its size."""
        super().__init__(*arguments, **options)
        self.unqueued_topic = ""  # that of the last message that came at QoS 0
        self._longest_packet = max_message + _HEADERS
        self.inbox: list[Message] = []
        self.inbox_bytes = 0
        self._acknowledgements: list[bytes] = []
        self._buffer, self._at = b"", 0  # what was last received, and how much of it has been read
        self._has_properties = self.protocol == paho.MQTTv5

    def readable(self, timeout: float) -> bool:
        connection = self.socket()
        if connection is None:
            return False
        if self._at < len(self._buffer) or (hasattr(connection, "pending") and connection.pending()):
            return True
        _hasten(connection)
        writing = [connection] if self.want_write() else []
        try:
            return bool(select.select([connection], writing, [], timeout)[0])
        except (OSError, ValueError):  # another thread has closed it
            return False

    def acknowledge(self) -> None:
        """Confirm everything in the inbox, in one write, and empty it."""
        packets = b"".join(self._acknowledgements)
        self.inbox, self.inbox_bytes, self._acknowledgements = [], 0, []
        if packets:
            self._packet_queue(paho.PUBACK, packets, 0, 1)

    def _sock_recv(self, bufsize: int) -> bytes:
        if self._at == len(self._buffer):
            del self._in_packet["packet"][self._longest_packet :]
            self._buffer, self._at = super()._sock_recv(_READ), 0
        data = self._buffer[self._at : self._at + bufsize]
        self._at += len(data)
        return data

    def _packet_read(self) -> MQTTErrorCode:
        """Take the messages that lie whole in the buffer. Anything else is left to paho, a packet at a time."""
        if self._in_packet["command"]:
            return super()._packet_read()
        data, start, take = self._buffer, self._at, self._take
        # The fixed header is a byte of type and flags, then the length. Two bytes of it reach to 16 KiB.
        while start + 3 <= len(data) and data[start] & _TYPE_AND_QOS_2 == paho.PUBLISH:
            at, length = start + 2, data[start + 1]
            if length > 127:
                at, length = at + 1, length - 128 + (data[at] << 7)
            if length >= 2**14 or at + length > len(data):
                break
            take(data[start], data, at, start := at + length)
        if start == self._at:
            return super()._packet_read()
        self.inbox_bytes, self._at = self.inbox_bytes + start - self._at, start
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _handle_publish(self) -> MQTTErrorCode:
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        if flags & 4:  # QoS 2, which we never ask for
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        self._take(flags, packet, 0, len(packet))
        self.inbox_bytes += len(packet)
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _take(self, flags: int, data: bytes, start: int, end: int) -> None:
        """A packet is the topic with its length, an id above QoS 0, any properties, then the payload."""
        at = start + 2 + (data[start] << 8 | data[start + 1])
        topic = data[start + 2 : at].decode("utf-8", "replace")
        if flags & 2:
            self._acknowledgements.append(_PUBACK + data[at : at + 2])
            at += 2
        elif not flags & 1 and not topic.startswith("$"):
            self.unqueued_topic = topic
        if self._has_properties:
            at = _after_properties(data, at) if data[at] else at + 1
        self.inbox.append((topic, data[at:end], flags & 1 == 1))


def _hasten(connection: object) -> None:
    """Mosquitto holds back further packets until TCP acknowledges the last, which Linux delays by up to 40 ms."""
    if hasattr(socket, "TCP_QUICKACK") and isinstance(connection, socket.socket):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _after_properties(packet: bytes, at: int) -> int:
    length, width = VariableByteIntegers.decode(packet[at : at + 4])  # type: ignore[no-untyped-call]
    return int(at + width + length)
