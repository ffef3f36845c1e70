"""Reaching a server: its address, the login, secrets and TLS."""

import os
import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from wearline.config.section import Section
from wearline.core.errors import WearlineError


class Login(Section, frozen=True, kw_only=True):
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # by default, the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs its `cert_file`")


def secret(variable: str, file: Path | None) -> str | None:
    """A secret from the environment variable, else from the file that `<variable>_FILE` or a setting names."""
    if value := os.environ.get(variable):
        try:
            value.encode()
        except UnicodeError:
            raise WearlineError(f"the secret in {variable} is not UTF-8 text") from None
        return value
    return read_secret(os.environ.get(f"{variable}_FILE") or file)


def read_secret(name: Path | str | None) -> str | None:
    if not name:
        return None
    try:
        return Path(name).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError) as error:
        raise WearlineError(
            f"cannot read the secret in {name}: {getattr(error, 'strerror', 'not text')}"
        ) from None


def tls_context(login: Login) -> ssl.SSLContext:
    """Always verifies the server's certificate and name."""
    try:
        context = ssl.create_default_context(cafile=login.ca_file)
        if login.ca_file:
            # Since Python 3.13, a plant's own authority would be refused for lacking optional extensions.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if login.cert_file:
            context.load_cert_chain(login.cert_file, login.key_file, password="")
    except OSError as error:
        files = ", ".join(str(f) for f in (login.ca_file, login.cert_file, login.key_file) if f)
        raise WearlineError(f"cannot load the TLS files ({files}): {error.strerror or error}") from error
    return context


def redact(url: str) -> str:
    """A URL fit for logs: without its user, password or query."""
    scheme = match[0] if (match := re.match(r"[\w+]+://", url)) else ""
    login, _, place = url.removeprefix(scheme).rpartition("@")
    if re.search(r"\?.*=", login):  # the @ may be in the query, and what follows it a part of a password
        return scheme + "…"
    return scheme + place.partition("?")[0]


def check_password(url: str, what: str) -> None:
    """A bare `/`, `?` or `#` in it would end the host early, and a piece of the password pass for the port."""
    login = url.partition("://")[2].rpartition("@")[0]
    if re.search(r"[/?#\[\]]", login) and not re.search(r"\?.*=", login):
        raise WearlineError(f"the user and password in {what} must be percent-encoded, such as %2F for /")


def host_and_port(address: str, what: str, default_port: int | None = None) -> tuple[str, int]:
    check_password(address, what)
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = default_port if parts.port is None else parts.port
        if parts.hostname and port is not None:
            parts.hostname.encode("idna")
            return parts.hostname, port
    except UnicodeError:
        raise WearlineError(f"{what} has {redact(address)!r}, which is not a host name") from None
    except ValueError:
        pass
    raise WearlineError(f"{what} must give HOST:PORT, not {redact(address)!r}")
