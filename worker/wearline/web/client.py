"""The API's questions, put to a running worker."""

import http.client
import urllib.error
import urllib.request
from urllib.parse import urlencode, urlsplit

import msgspec

from wearline.config.settings import host_and_port, redact
from wearline.core.errors import WearlineError
from wearline.web.access import local_url
from wearline.web.queries import Json, Query


class NoWorker(WearlineError):
    pass


class Client:
    """It has the methods of `Queries`. `address` is a URL, or HOST:PORT as `listen` gives it."""

    def __init__(self, address: str, token: str | None) -> None:
        host, port = host_and_port(address, "the worker's address", 80 if "://" in address else 8470)
        url = address.rstrip("/") if "://" in address else local_url(host, port)
        if not url.startswith(("http://", "https://")) or (urlsplit(url).username is not None or "?" in url):
            raise WearlineError(
                f"the worker's address must be like http://HOST:PORT, with any token in WEARLINE_TOKEN, "
                f"not {redact(address)!r}"
            )
        self.url, self._token = url, token
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def summary(self, query: Query) -> Json:
        return self._get("summary", query)

    def machines(self, query: Query) -> Json:
        return self._get("machines", query)

    def alerts(self, query: Query) -> Json:
        return self._get("alerts", query)

    def rejected(self, query: Query) -> Json:
        return self._get("rejected", query)

    def machine(self, name: str) -> Json:
        return self._get("machines/", {"name": name, "explain": "true"})

    def _get(self, path: str, query: Query) -> Json:
        request = urllib.request.Request(f"{self.url}/api/{path}?{urlencode(query, errors='replace')}")
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=40) as response:
                answer: Json = msgspec.json.decode(response.read(), type=dict)
                return answer
        except urllib.error.HTTPError as error:
            raise WearlineError(self._refusal(error)) from error
        except OSError as error:
            cause = getattr(error, "reason", error)
            raise NoWorker(
                f"no worker answers at {self.url}: {getattr(cause, 'strerror', None) or cause}"
            ) from error
        except (http.client.HTTPException, ValueError) as error:
            raise WearlineError(f"{self.url} does not answer as a Wearline worker does") from error

    def _refusal(self, error: urllib.error.HTTPError) -> str:
        if error.code == 401:
            problem = "refuses this token: put its own" if self._token else "needs its token: put it"
            return f"the worker at {self.url} {problem} in WEARLINE_TOKEN"
        try:
            return str(msgspec.json.decode(error.read(), type=dict)["error"])
        except (OSError, ValueError, KeyError):
            return f"{self.url} answers {error.code}, not as a Wearline worker does"
