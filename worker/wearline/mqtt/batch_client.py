"""paho's client, made to read and acknowledge in bulk.

For each message paho makes four system calls and, under MQTT 5, builds its tables of properties: several times
what Wearline spends on the reading. The three private methods used here are alike in paho 2.1 and 2.2.
"""

import io
import select
import ssl
import struct
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

from wearline.mqtt.connection import hasten
from wearline.mqtt.router import Message

_READ = 2**18
_PUBACK = struct.Struct("!BBH")


class BatchClient(paho.Client):
    """Gathers messages in `inbox` instead of calling `on_message`. Subscribe at QoS 0 or 1."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.inbox: list[Message] = []
        self.inbox_bytes = 0
        self._ids: list[int] = []
        self._buffer, self._buffered = io.BytesIO(), 0
        self._has_properties = self.protocol == paho.MQTTv5

    def readable(self, timeout: float) -> bool:
        connection = self.socket()
        if connection is None:
            return False
        if self._buffer.tell() < self._buffered or (
            isinstance(connection, ssl.SSLSocket) and connection.pending()
        ):
            return True
        hasten(self)
        return bool(select.select([connection], [], [], timeout)[0])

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
        data = super()._sock_recv(max(bufsize, _READ))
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
        if self._has_properties:
            at = _after_properties(packet, at) if packet[at] else at + 1
        self.inbox.append((topic, bytes(packet[at:]), flags & 1 == 1))
        self.inbox_bytes += len(packet)
        return MQTTErrorCode.MQTT_ERR_SUCCESS


def _after_properties(packet: bytearray, at: int) -> int:
    length, width = VariableByteIntegers.decode(packet[at : at + 4])  # type: ignore[no-untyped-call]
    return int(at + width + length)
