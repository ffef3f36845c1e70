"""Each alert as one POST, signed as the Standard Webhooks specification says."""

import base64
import hmac
import logging
import time
from collections.abc import Sequence

import msgspec

from wearline.config.settings import read_secret, secret
from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.delivery.http import Endpoint
from wearline.delivery.sink import Sink

log = logging.getLogger(__name__)

_SECRET = "WEARLINE_WEBHOOK_SECRET"


class WebhookSink(Sink):
    batch = 1  # so that a failure repeats no alert that has arrived

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self.address, self._endpoint = name, endpoint.address, endpoint
        secrets = read_secret(endpoint.receiver.secret_file) or secret(_SECRET, None) or ""
        self._keys = [_key(line.strip()) for line in secrets.splitlines() if line.strip()]
        if not self._keys:
            log.warning("%s: requests are not signed, because %s is not set", name, _SECRET)

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            key = _message_id(alert)
            body, now = msgspec.json.encode(alert), str(int(time.time()))
            headers = {"Idempotency-Key": key, "webhook-id": key, "webhook-timestamp": now}
            if self._keys:
                signed = f"{key}.{now}.".encode() + body
                headers["webhook-signature"] = " ".join(
                    "v1," + base64.b64encode(hmac.digest(one, signed, "sha256")).decode()
                    for one in self._keys
                )
            self._endpoint.post(self._endpoint.path, body, headers)


def _message_id(alert: Alert) -> str:
    """Every change of an alert carries its id, and must not be taken for a repeat of the firing."""
    if alert.status == "resolved":
        return f"{alert.id}-resolved"
    return f"{alert.id}-acknowledged" if alert.acknowledged else alert.id


def _key(text: str) -> bytes:
    if not text.startswith("whsec_"):
        return text.encode()
    encoded = text.removeprefix("whsec_").rstrip("=")
    try:
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise WearlineError("the webhook's secret starts with whsec_, so the rest of it must be base64")
