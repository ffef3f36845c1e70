"""An HTTP receiver on loopback that records what it is sent, and answers as the test says."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.servers import free_port


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    status: int = 0

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`answer` is a status, or a function from a request to one. It can be stopped and started again."""

    def __init__(self, answer=200, tls=None):
        self.answer, self.delay, self.headers, self.requests = answer, 0.0, {}, []
        self.port, self._tls, self._server = free_port(), tls, None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def accepted(self):
        return [request.json for request in list(self.requests) if request.status == 200]

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers.get("Content-Length", 0))
                if len(body := self.rfile.read(length)) == length:  # else the sender was killed
                    with suppress(OSError):
                        receiver._respond(self, Request(self.path, self.headers, body))

            do_GET = do_POST

            def log_message(self, *details):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def _respond(self, handler, request):
        request.status = self.answer(request) if callable(self.answer) else self.answer
        self.requests.append(request)
        time.sleep(self.delay)
        handler.send_response(request.status)
        for name, value in self.headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(f"{request.path} {request.headers}".encode())  # as careless error pages do

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *details):
        self.stop()
