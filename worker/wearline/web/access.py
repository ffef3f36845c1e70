"""Who may read the fleet, and who may record events and acknowledge alerts."""

import base64
import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from wearline.config.settings import Settings, secret
from wearline.core.errors import WearlineError

Headers = Mapping[str, str]
Writing = Literal["allowed", "needs_token", "off"]

_FROM_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")


def read_token(settings: Settings) -> str | None:
    return _token("WEARLINE_TOKEN", settings.token_file)


def _token(variable: str, file: Path | None) -> str | None:
    token = (secret(variable, file) or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise WearlineError("the token must be one line of ASCII, such as `openssl rand -hex 24` prints")
    return token or None


def local_url(host: str, port: int) -> str:
    """Where this computer finds a worker that listens on this address."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@dataclass(frozen=True)
class Access:
    token: str | None = field(repr=False)
    operator_token: str | None = field(repr=False)
    host: str | None  # the name that we listen on, if requests must be addressed to this computer

    @classmethod
    def of(cls, settings: Settings, host: str, address: str) -> "Access":
        """`address` is what `host` resolves to."""
        token = read_token(settings)
        operator_token = _token("WEARLINE_OPERATOR_TOKEN", settings.operator_token_file)
        if token and token == operator_token:
            raise WearlineError(
                "WEARLINE_OPERATOR_TOKEN must differ from WEARLINE_TOKEN, or every reader could write"
            )
        if token or settings.no_token:
            return cls(token, operator_token, None)
        if not ipaddress.ip_address(address).is_loopback:
            raise WearlineError(
                f"listening on {host} shows the fleet to the network. Put a token in WEARLINE_TOKEN or in the "
                "file that WEARLINE_TOKEN_FILE names, or pass --no-token to go without"
            )
        return cls(None, operator_token, host)

    def authorized(self, authorization: str) -> bool:
        """To read."""
        return self.token is None or any(_offers(authorization, x) for x in (self.token, self.operator_token))

    def writing(self, headers: Headers) -> Writing:
        """Whether the sender of a request may write."""
        if self.operator_token:
            return (
                "allowed" if _offers(headers.get("Authorization", ""), self.operator_token) else "needs_token"
            )
        # A proxy on this computer brings requests from others, whose senders were only ever meant to read.
        is_local = self.host is not None and not any(name in headers for name in _FROM_A_PROXY)
        return "allowed" if is_local else "off"

    def from_our_page(self, headers: Headers) -> bool:
        """False for a request that another site's page made a browser send. Programs send neither header."""
        site, origin = headers.get("Sec-Fetch-Site"), headers.get("Origin")
        if site not in (None, "same-origin"):
            return False
        hosts = [headers.get("Host", "")]
        if self.operator_token:  # then it may come through a proxy, which rewrites `Host`
            if site:
                return True
            hosts.append(headers.get("X-Forwarded-Host", ""))
        return origin is None or origin.partition("://")[2].lower() in [one.lower() for one in hosts if one]

    def addressed_here(self, host_header: str) -> bool:
        """A web site can point its own name at 127.0.0.1 (DNS rebinding), but it cannot change this header."""
        if self.host is None:
            return True
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            if name not in ("localhost", self.host):
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def _offers(authorization: str, token: str | None) -> bool:
    """As a bearer token, or in either box of a browser's sign-in prompt."""
    scheme, _, text = authorization.partition(" ")
    offered = []
    if scheme.lower() == "bearer":
        offered = [text.strip().encode(errors="replace")]
    elif scheme.lower() == "basic":
        try:
            offered = base64.b64decode(text).split(b":", 1)
        except ValueError:
            return False
    return token is not None and any(hmac.compare_digest(one, token.encode()) for one in offered)
