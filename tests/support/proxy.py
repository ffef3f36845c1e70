"""A TCP proxy between two loopback ports, which can cut or stall what passes."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import free_port


class Proxy:
    def __init__(self, target_port):
        self.port, self.target = free_port(), target_port  # a new target gets only new connections
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._sockets, self._refusing = set(), False
        self._upward, self._downward = threading.Event(), threading.Event()
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """End every connection, with whatever it had in flight, and each new one."""
        self._refusing = True
        for connection in list(self._sockets):
            _end(connection)

    def stall(self, requests=True):
        """Keep connections open but pass nothing on. Without `requests`, only the answers are held."""
        self._downward.clear()
        if requests:
            self._upward.clear()

    def mend(self):
        """What was held is passed on, however late."""
        self._refusing = False
        self._upward.set()
        self._downward.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target)) as server:
            self._sockets |= {client, server}
            if not self._refusing:
                back = threading.Thread(target=_pump, args=[server, client, self._downward], daemon=True)
                back.start()
                _pump(client, server, self._upward)
                back.join()
            self._sockets -= {client, server}

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.mend()
        self.cut()
        _end(self._listener)
        self._listener.close()


def _pump(source, destination, flowing):
    with suppress(OSError):
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (data := source.recv(65536)) and flowing.wait():
            destination.sendall(data)
    flowing.wait()
    _end(destination)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
