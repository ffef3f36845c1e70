"""Rejected input, as the store keeps it and the log tells of it."""

import logging
import time
from collections.abc import Sequence

import msgspec

from wearline.core.forecast.figures import rfc3339
from wearline.formats.decoded import Rejected
from wearline.stores.contract import MAX_REJECTED
from wearline.vitals.health import Health

log = logging.getLogger(__name__)

_KEPT_TEXT, _KEPT_PAYLOAD = 300, 1000
_LOGGED, _FLOOD = 5, 20  # in a minute
_FLOOD_SHOWS = 3600.0  # seconds


class Rejections:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._minute, self._logged, self._rejected = 0, 0, 0

    def entries(self, rejected: Sequence[Rejected]) -> list[bytes]:
        """Logs the first few of each minute."""
        self._count(len(rejected), rejected[-1].reason if rejected else "")
        return [self._entry(one) for one in rejected[-MAX_REJECTED:]]

    def _count(self, rejected: int, reason: str) -> None:
        """A flood shows in the log, `status` and the page, where single rejections would go unseen."""
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._logged, self._rejected = minute, 0, 0
        self._rejected += rejected
        if rejected and self._rejected >= _FLOOD:
            text = f"{self._rejected:,} messages were rejected within a minute, the last because: {_kept(reason)}"
            self._health.warn("rejections", text, _FLOOD_SHOWS)

    def _entry(self, rejected: Rejected) -> bytes:
        source, reason = _kept(rejected.source), _kept(rejected.reason)
        if self._logged < _LOGGED:
            self._logged += 1
            log.warning("rejected a message from %r: %s", source, reason)
        payload = rejected.payload[:_KEPT_PAYLOAD].decode(errors="backslashreplace")
        return msgspec.json.encode(
            {"time": rfc3339(time.time()), "source": source, "reason": reason, "payload": payload}
        )


def _kept(text: str) -> str:
    return text[:_KEPT_TEXT].encode(errors="replace").decode()
