"""Alerts to one Alertmanager. It keeps them only in memory and only until `endsAt`, so they are repeated."""

import time
from collections.abc import Callable, Sequence
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from wearline.core.alerts import COLUMN, KINDS, Alert
from wearline.core.forecast.figures import rfc3339
from wearline.delivery.http import Endpoint
from wearline.delivery.sink import Sink

_API = "/api/v2/alerts"
_RESOLVED_REPEATS = 5
_FIGURES = (
    "age",
    "unit",
    "remaining_median",
    "remaining_low",
    "remaining_high",
    "failure_probability",
    "replace_in",
    "replace_date",
)


class AlertmanagerSink(Sink):
    def __init__(self, name: str, endpoint: Endpoint, resend: float, lapse: float) -> None:
        self.name, self.address, self._endpoint = name, endpoint.address, endpoint
        self._path = endpoint.path.rstrip("/").removesuffix(_API) + _API
        self._resend, self._lapse, self._due = resend, lapse, 0.0
        self._resolved: dict[str, tuple[float, dict[str, Any]]] = {}  # until when to repeat what, by id

    def send(self, alerts: Sequence[Alert]) -> None:
        now, until = self._their_time(), time.monotonic() + _RESOLVED_REPEATS * self._resend
        latest = {alert.id: alert for alert in alerts}
        entries = {key: self._entry(alert, now) for key, alert in latest.items()}
        self._post(list(entries.values()))
        self._resolved |= {key: (until, entries[key]) for key in latest if latest[key].status == "resolved"}

    def remind(self, open_alerts: Callable[[], list[bytes]]) -> None:
        started = time.monotonic()
        if started < self._due:
            return
        self._resolved = {key: kept for key, kept in self._resolved.items() if kept[0] > started}
        texts, resolved = open_alerts(), [entry for _, entry in self._resolved.values()]
        if not texts and not resolved:
            return
        self._due, now = started + self._resend, self._their_time()
        for start in range(0, len(texts), self.batch):
            alerts = [msgspec.json.decode(text, type=Alert) for text in texts[start : start + self.batch]]
            # A resolution can be delivered a moment before its alert leaves the open ones.
            self._post([self._entry(alert, now) for alert in alerts if alert.id not in self._resolved])
        for start in range(0, len(resolved), self.batch):
            self._post(resolved[start : start + self.batch])

    def _their_time(self) -> float:
        """By a worker's slow clock alerts would arrive already lapsed, and by a fast one resolve late."""
        date = parsedate_tz(self._endpoint.post(self._path, b"[]", {}).get("Date"))
        return mktime_tz(date) if date else time.time()

    def _post(self, entries: list[dict[str, Any]]) -> None:
        self._endpoint.post(self._path, msgspec.json.encode(entries), {})

    def _entry(self, alert: Alert, now: float) -> dict[str, Any]:
        """Labels are its identity, so numbers are annotations. Alertmanager keeps the first `startsAt`."""
        notes = {name: str(value) for name in _FIGURES if (value := alert.forecast.get(name)) is not None}
        if taken := alert.acknowledged:
            notes |= {"acknowledged_by": taken.by, "acknowledged_note": taken.note}
        return {
            "labels": {
                "alertname": f"Wearline{alert.kind.title()}",
                "severity": "critical" if KINDS[COLUMN[alert.kind]].critical else "warning",
                "kind": alert.kind,
                "machine": alert.machine,
                "component": alert.component,
                "alert_id": alert.id,
            },
            "annotations": {"summary": alert.summary, **notes},
            "startsAt": rfc3339(now),
            "endsAt": rfc3339(now + self._lapse if alert.status == "firing" else now),
        }
