"""The bodies of the API's two writes, as events for the engine."""

import json
import time
from collections.abc import Callable

from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.formats import wearline
from wearline.formats.decoded import FUTURE
from wearline.formats.items import Malformed, Receipt, parse_json, to_object
from wearline.web.queries import BadQuery, Json

# Applies an event, and returns `runtime.replies.Reply` as JSON once its effect is stored. It may block.
Act = Callable[[Event], Json]

STATUS = {"applied": 200, "unchanged": 200, "forwarded": 202, "refused": 409}  # by a reply's outcome


class Unconfirmed(WearlineError):
    """The event may or may not have been applied."""


def event_in(body: bytes) -> Event:
    """The one event of a body in Wearline's own JSON."""
    return _event(_object(body))


def acknowledgement_in(body: bytes, alert: Json) -> Event:
    told = _object(body)
    if unknown := sorted(told.keys() - {"by", "note"}):
        raise BadQuery(f"an acknowledgement takes `by` and `note`, not {unknown[0][:60]!r}")
    about = {"machine": alert["machine"], "component": alert["component"], "alert": alert["id"]}
    return _event(told | about | {"event": "acknowledged", "time": round(time.time(), 3)})


def _object(body: bytes) -> Json:
    try:
        return to_object(parse_json(body), "the body")
    except Malformed as error:
        raise BadQuery(str(error)) from None


def _event(fields: Json) -> Event:
    if fields.get("event") is None or fields.get("values") is not None:
        raise BadQuery("the body must have an `event` and no `values`: readings go through the broker")
    try:
        (event,) = wearline.decode(json.dumps(fields).encode(), Receipt())
    except Malformed as error:
        raise BadQuery(str(error)) from None
    if not isinstance(event, Event) or event.kind in ("online", "offline"):
        raise BadQuery("`event` must be one that a person records, such as replaced, failed or inspected")
    if event.time > time.time() + FUTURE:
        raise BadQuery("its time is in the future: record an event once it has happened")
    return event
