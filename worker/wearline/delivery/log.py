"""Alerts to the worker's log."""

import logging
from collections.abc import Sequence

from wearline.core.alerts import Alert
from wearline.delivery.sink import Sink

log = logging.getLogger("wearline.alerts")


class LogSink(Sink):
    name = "log"

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            if alert.status == "firing" and (taken := alert.acknowledged):
                log.info("%s alert %s acknowledged by %r: %r", alert.kind, alert.id, taken.by, taken.note)
                continue
            level = logging.WARNING if alert.status == "firing" else logging.INFO
            log.log(level, "%s alert %s %s: %s", alert.kind, alert.id, alert.status, alert.summary)
