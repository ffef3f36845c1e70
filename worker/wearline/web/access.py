"""Who may read: whoever has the token, or without one, programs on this computer."""

import base64
import hmac
import ipaddress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from wearline.config.settings import Settings, secret
from wearline.core.errors import WearlineError


def read_token(settings: Settings) -> str | None:
    token = (secret("WEARLINE_TOKEN", settings.token_file) or "").strip()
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
    host: str | None  # the name that we listen on, if requests must be addressed to this computer

    @classmethod
    def of(cls, settings: Settings, host: str, address: str) -> "Access":
        """`address` is what `host` resolves to."""
        token = read_token(settings)
        if token or settings.no_token:
            return cls(token, None)
        if not ipaddress.ip_address(address).is_loopback:
            raise WearlineError(
                f"listening on {host} shows the fleet to the network. Put a token in WEARLINE_TOKEN or in the "
                "file that WEARLINE_TOKEN_FILE names, or pass --no-token to go without"
            )
        return cls(None, host)

    def authorized(self, authorization: str) -> bool:
        """A bearer token, or the token in either box of a browser's sign-in prompt."""
        if self.token is None:
            return True
        scheme, _, text = authorization.partition(" ")
        offered = []
        if scheme.lower() == "bearer":
            offered = [text.strip().encode(errors="replace")]
        elif scheme.lower() == "basic":
            try:
                offered = base64.b64decode(text).split(b":", 1)
            except ValueError:
                return False
        return any(hmac.compare_digest(one, self.token.encode()) for one in offered)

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
