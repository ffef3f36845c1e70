"""The webhooks and Alertmanagers that the settings name."""

import logging
from collections.abc import Iterator, Sequence

from wearline.config.settings import Receiver, Settings
from wearline.core.errors import WearlineError
from wearline.delivery.alertmanager import AlertmanagerSink
from wearline.delivery.http import Endpoint
from wearline.delivery.outbox import known_sinks, name_sinks
from wearline.delivery.sink import Sink
from wearline.delivery.webhook import WebhookSink
from wearline.stores.contract import Store

log = logging.getLogger(__name__)


def receivers(settings: Settings, store: Store) -> list[Sink]:
    known, timing = known_sinks(store), (settings.alertmanager_resend, settings.alertmanager_lapse)
    if settings.alertmanager_lapse < 2 * settings.alertmanager_resend:
        raise WearlineError("alertmanager_lapse must be at least twice alertmanager_resend")

    def named(kind: str, given: str | Sequence[str | Receiver]) -> Iterator[tuple[str, Endpoint]]:
        listed = [given] if isinstance(given, str) else given
        endpoints = [Endpoint(kind, Receiver(url=one) if isinstance(one, str) else one) for one in listed]
        for name, endpoint in zip(
            name_sinks(kind, [e.address for e in endpoints], known), endpoints, strict=True
        ):
            log.info("%s: alerts go to %s", name, endpoint.origin)
            yield name, endpoint

    return [
        *(WebhookSink(*pair) for pair in named("webhook", settings.webhook)),
        *(AlertmanagerSink(*pair, *timing) for pair in named("alertmanager", settings.alertmanager)),
    ]
