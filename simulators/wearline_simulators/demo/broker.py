"""An MQTT broker on loopback, for as long as the demo runs."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from amqtt.broker import Broker

HOST = "127.0.0.1"
_CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}


def bind(preferred: int) -> socket.socket:
    """A loopback socket on that port, or on any other if it is taken."""
    try:
        return socket.create_server((HOST, preferred))
    except OSError:
        return socket.create_server((HOST, 0))


@contextmanager
def embedded_broker(preferred: int) -> Iterator[int]:
    """Yields the port. It takes connections at once, and serves them as soon as the broker is up."""
    for name in ("amqtt", "transitions"):  # they log every client that hangs up as an error
        logging.getLogger(name).setLevel(logging.CRITICAL)
    done = threading.Event()
    with bind(preferred) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=asyncio.run, args=(_serve(listener, done),), daemon=True)
        thread.start()
        try:
            yield port
        finally:
            done.set()
            thread.join(5)


async def _serve(listener: socket.socket, done: threading.Event) -> None:
    broker = Broker(dict(_CONFIG))
    await broker.start()
    connected = partial(broker.stream_connected, listener_name="default")
    server = await asyncio.start_server(connected, sock=listener)
    await asyncio.to_thread(done.wait)
    server.close()
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)  # clients are cut off now
