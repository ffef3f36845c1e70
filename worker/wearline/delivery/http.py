"""Posting JSON to a receiver. Any part of its URL but the host may be a secret, so only that is shown."""

import base64
import hashlib
import http.client
import string
import urllib.error
import urllib.request
from collections.abc import Mapping
from email.message import Message
from urllib.parse import SplitResult, quote, unquote, urlsplit

from wearline.config.settings import Receiver, read_secret, secret, tls_context
from wearline.core.errors import WearlineError
from wearline.delivery.sink import Refused, Unavailable

_BUSY = (408, 429, 502, 503, 504)  # these say nothing about the alert that was sent


class Endpoint:
    def __init__(self, kind: str, receiver: Receiver) -> None:
        url = _parse(kind, read_secret(receiver.url_file) or receiver.url or "")
        host = url.netloc.rpartition("@")[2]
        self.receiver, self.origin = receiver, f"{url.scheme}://{host}"
        self.path, self._query = (quote(part, safe=string.punctuation) for part in (url.path, url.query))
        self.address = hashlib.sha256(f"{host}{self.path}?{self._query}".encode()).hexdigest()[:8]
        self._headers = {"Content-Type": "application/json", "User-Agent": "Wearline"}
        if authorization := _authorization(kind, url, receiver):
            self._headers["Authorization"] = authorization
        # No redirect handler: a redirect would drop the body, or carry it and the login to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        if url.scheme == "https":
            self._opener.add_handler(urllib.request.HTTPSHandler(context=tls_context(receiver)))
        elif receiver.ca_file or receiver.cert_file:
            raise WearlineError(f"TLS files are set, but the {kind}'s URL is not https://")

    def post(self, path: str, body: bytes, headers: Mapping[str, str]) -> Message:
        """Returns the answer's headers. Its body is never read: it may be endless, or echo a secret."""
        url = self.origin + path + (self._query and f"?{self._query}")
        request = urllib.request.Request(url, body, {**self._headers, **headers})
        try:
            with self._opener.open(request, timeout=self.receiver.timeout) as response:
                status: int = response.status
                answer: Message = response.headers
        except OSError as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            raise Unavailable(f"{self.origin}: {getattr(cause, 'strerror', None) or cause}") from None
        except http.client.HTTPException:
            raise Unavailable(f"{self.origin} did not answer in HTTP") from None
        problem = f"{self.origin} answered {status} {http.client.responses.get(status, '')}".strip()
        if status in _BUSY:
            wait = answer.get("Retry-After", "")
            raise Unavailable(problem, float(wait) if wait.isdecimal() else 0.0)
        if 300 <= status < 400:
            raise Unavailable(f"{problem}, and redirects are not followed: give the final URL")
        if not 200 <= status < 300:
            raise Refused(problem)
        return answer


def _parse(kind: str, text: str) -> SplitResult:
    try:
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in url.hostname:
            url.hostname.encode("idna")
            return url
    except ValueError:
        pass
    raise WearlineError(
        f"the {kind}'s URL must be http://HOST[:PORT]/PATH or https://…, with any password percent-encoded"
    )


def _authorization(kind: str, url: SplitResult, receiver: Receiver) -> str | None:
    """A receiver's own login beats the token that the environment gives to all of its kind."""
    if username := unquote(url.username or "") or receiver.username:
        password = read_secret(receiver.password_file) or unquote(url.password or "")
        return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
    token = read_secret(receiver.token_file) or secret(f"WEARLINE_{kind.upper()}_TOKEN", None)
    if token and not (token.isascii() and token.isprintable()):
        raise WearlineError(f"the {kind}'s token must be one line of ASCII")
    return token and f"Bearer {token}"
