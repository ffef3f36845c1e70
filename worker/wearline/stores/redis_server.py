"""Reaching a Redis server, directly or through Sentinel, and checking that it will keep what it is given."""

import logging
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

from wearline.config.settings import (
    RedisSettings,
    check_password,
    host_and_port,
    redact,
    secret,
    tls_context,
)
from wearline.core.errors import WearlineError

log = logging.getLogger(__name__)

_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<login>[^/]*@)?(?P<sentinels>[^/@]+)/(?P<name>[^/?]+)(?P<database>/\d*)?"
)
_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUT = 2  # seconds, before the next one is asked


class _OneSentinel(redis.Redis):
    def __repr__(self) -> str:
        """Errors name each Sentinel by this. The client's own lists every option, and buries the cause."""
        return "{host}:{port}".format_map(self.get_connection_kwargs())


def connect(url: str, settings: RedisSettings, timeout: float) -> Any:
    """A client, which has not yet opened a connection. It waits `timeout` seconds for an answer."""
    if not url.startswith("unix://"):
        check_password(url, "the store's URL")
    tls = _tls_options(url, settings)
    options: dict[str, Any] = tls | {
        "username": settings.username,
        "password": secret("WEARLINE_REDIS_PASSWORD", settings.password_file),
        "socket_timeout": timeout,
        "socket_connect_timeout": 5,
        "protocol": 2,
        # Once, for a pooled connection that has gone stale. A timeout is not retried: the server may have moved.
        "retry": Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    }
    if url.partition("://")[0].endswith("+sentinel"):
        return _through_sentinel(url, settings, options, tls)
    return _directly(url, options)


def _tls_options(url: str, settings: RedisSettings) -> dict[str, Any]:
    files = {
        "ssl_ca_certs": settings.ca_file,
        "ssl_certfile": settings.cert_file,
        "ssl_keyfile": settings.key_file,
    }
    if not url.startswith("rediss"):
        if any(files.values()):
            raise WearlineError("TLS files are set, but the store's URL is not rediss://")
        return {}
    tls_context(settings)  # names a file that cannot be loaded, where the client would ask for a passphrase
    return {name: str(path) for name, path in files.items() if path} | {"ssl_check_hostname": True}


def _directly(url: str, options: dict[str, Any]) -> Any:
    try:
        if not url.startswith("unix://") and not re.fullmatch(r"/?\d*/?", urlsplit(url).path):
            raise ValueError  # the client would take database 0
        client = redis.Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # an unknown option in the URL shows only here
    except (ValueError, TypeError):
        raise WearlineError(f"the store must be redis://HOST:PORT/DB, not {redact(url)!r}") from None
    given = client.get_connection_kwargs()
    if given.get("ssl_cert_reqs", "required") != "required" or not given.get("ssl_check_hostname", True):
        raise WearlineError(
            "the store's certificate is always verified: name its authority in `redis.ca_file`"
        )
    return client


def _through_sentinel(url: str, settings: RedisSettings, options: dict[str, Any], tls: dict[str, Any]) -> Any:
    """Each new connection asks the Sentinels which server is the primary. The URL's login is the primary's."""
    if not (parts := _SENTINEL_URL.fullmatch(url)):
        raise WearlineError(
            f"the store must be redis+sentinel://HOST:PORT,HOST:PORT/NAME/DB, not {redact(url)!r}"
        )
    addresses = [host_and_port(one, "a Sentinel", _SENTINEL_PORT) for one in parts["sentinels"].split(",")]
    primary = parse_url(f"redis://{parts['login'] or ''}{parts['database'] or ''}")  # type: ignore[no-untyped-call]
    secure: dict[str, Any] = {"ssl": True} if tls else {}
    asking: dict[str, Any] = {
        "password": secret("WEARLINE_SENTINEL_PASSWORD", settings.sentinel_password_file),
        "socket_timeout": _SENTINEL_TIMEOUT,
        "socket_connect_timeout": _SENTINEL_TIMEOUT,
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
    }
    sentinels = Sentinel([])
    sentinels.sentinels = [_OneSentinel(host, port, **asking | tls | secure) for host, port in addresses]
    return sentinels.master_for(unquote(parts["name"]), **options | primary | secure)


def check_durability(client: Any, name: str) -> None:
    """Refuse a server that would evict state, and warn of one that can lose it in a crash."""
    facts = server_facts(client)
    if int(facts.get("maxmemory", 0)) and facts.get("maxmemory-policy", "").startswith("allkeys"):
        raise WearlineError(f"{name} would evict state when full: set `maxmemory-policy noeviction`")
    if facts.get("appendonly") == "no":
        log.warning("%s loses recent state if it crashes: set `appendonly yes`", name)
    elif facts.get("appendfsync", "always") != "always":
        log.warning("%s loses its last writes in a power cut: set `appendfsync always`", name)
    if unknown := [key for key in ("appendonly", "appendfsync", "maxmemory-policy") if key not in facts]:
        # Only CONFIG tells `appendfsync`, and a well-kept server forbids that, since it also tells passwords.
        level = logging.INFO if unknown == ["appendfsync"] else logging.WARNING
        log.log(level, "%s does not tell its %s, so its durability is unchecked", name, ", ".join(unknown))


def server_facts(client: Any) -> dict[str, str]:
    """Those of its settings that the server tells. It may forbid or lack INFO, CONFIG or both."""
    facts: dict[str, str] = {}
    with suppress(redis.ResponseError):
        info = client.info()
        told = {
            "maxmemory": info.get("maxmemory"),
            "maxmemory-policy": info.get("maxmemory_policy"),
            "appendonly": {0: "no", 1: "yes"}.get(info.get("aof_enabled")),
        }
        facts |= {key: str(value) for key, value in told.items() if value is not None}
    with suppress(redis.ResponseError):
        facts |= client.config_get("append*") | client.config_get("maxmemory*")
    return facts
