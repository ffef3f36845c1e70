"""A paced stream, and the time from each probe's publication to its forecast in Redis."""

import gc
import socket
import struct
import time
from collections import deque
from contextlib import closing, contextmanager, suppress

import numpy as np
import redis
from paho.mqtt.properties import VariableByteIntegers

from wearline.core.events import Reading
from wearline.core.outcome import part_key
from wearline.formats.wearline import encode

_TOPIC = b"wearline/in/bench"
_PROBES_A_SECOND = 100


def _packet(kind, body):
    return bytes([kind]) + VariableByteIntegers.encode(len(body)) + body


def _publish(number, item):
    """At QoS 1. The packets are made ahead, because paho would take the CPU that the worker needs."""
    return _packet(
        0x32, struct.pack("!H", len(_TOPIC)) + _TOPIC + struct.pack("!H", number % 65535 + 1) + encode([item])
    )


@contextmanager
def over_mqtt(contender, items):
    """Gives a function that sends a slice of the items."""
    packets = [_publish(number, item) for number, item in enumerate(items)]
    with socket.create_connection(("127.0.0.1", contender.broker.port)) as broker:
        broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        broker.sendall(_packet(0x10, b"\0\4MQTT\4\2\0\0\0\5bench"))
        unconfirmed = 4 * (1 + len(packets))  # CONNACK and PUBACK are 4 bytes each

        def send(span):
            nonlocal unconfirmed
            broker.sendall(b"".join(packets[span]))
            with suppress(BlockingIOError):
                unconfirmed -= len(broker.recv(2**20, socket.MSG_DONTWAIT))

        yield send
        broker.settimeout(60)
        while unconfirmed:
            answer = broker.recv(2**20)
            assert answer, "the broker hung up"
            unconfirmed -= len(answer)


@contextmanager
def over_kafka(contender, items):
    records = [(item.machine, encode([item])) for item in items]
    yield lambda span: records[span] and contender.send(records[span])


def stream(contender, items, rate, ignore=None, over=over_mqtt):
    """Milliseconds for each probe, counted from when it was due, so a sender that lags hides nothing."""
    every = max(int(rate / _PROBES_A_SECOND), 1)
    probes = deque(
        [(n, item) for n, item in enumerate(items) if type(item) is Reading and item.machine != ignore][
            ::every
        ]
    )
    with closing(redis.Redis.from_url(contender.store.url)) as store, over(contender, items) as send:
        gc.collect()
        gc.freeze()  # or the sender would pause to sweep its own readings, and that would count as latency
        sent, delays, start = 0, [], time.monotonic()
        while probes or sent < len(items):
            elapsed = time.monotonic() - start
            assert elapsed < len(items) / rate + 60, f"{len(probes)} probes never arrived"
            due = min(int(elapsed * rate) + 1, len(items))
            send(slice(sent, due))
            sent = due
            while probes and probes[0][0] < sent and committed(store, probes[0][1]):
                delays.append(time.monotonic() - start - probes.popleft()[0] / rate)
            time.sleep(0.002)
    gc.unfreeze()
    return 1e3 * np.array(delays)


def committed(store, reading):
    forecast = store.hget("wearline:forecasts", part_key(reading.machine, "main"))
    return forecast and np.frombuffer(forecast[:8])[0] >= reading.time  # its time, in every format
