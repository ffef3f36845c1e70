"""A throwaway certificate authority, with one server and one client certificate as PEM files."""

import ssl
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization


class Certificates:
    """`ca`, `server_cert`, `server_key`, `client_cert` and `client_key` are paths.

    `server_pem` holds the server's key and certificate together, which is what Kafka's PEM key store takes.
    A second instance is a second authority, which the first one's peers must refuse.
    """

    def __init__(self, folder, names=("localhost", "127.0.0.1")):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        authority = trustme.CA()
        self.ca = self._write("ca.crt", authority.cert_pem.bytes())
        self.server_cert, self.server_key = self._issue("server", authority.issue_cert(*names))
        self.client_cert, self.client_key = self._issue(
            "client", authority.issue_cert("wearline", common_name="wearline")
        )
        self.server_pem = self._write(
            "server.pem", self.server_key.read_bytes() + self.server_cert.read_bytes()
        )

    def _write(self, name, content):
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def _issue(self, name, leaf):
        # Java reads only PKCS #8 keys.
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._write(f"{name}.crt", leaf.cert_chain_pems[0].bytes()), self._write(f"{name}.key", key)

    @property
    def login(self):
        """The client's files, by the names that the settings give them."""
        return {"ca_file": self.ca, "cert_file": self.client_cert, "key_file": self.client_key}

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.server_cert, self.server_key)
        return context
