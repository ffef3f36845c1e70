"""A router with a plant in front of it, and no broker."""

import json
from math import isnan

from wearline.core.events import Event, Reading
from wearline.formats.settings import Topic
from wearline.mqtt.router import Router


class Plant:
    def __init__(self, *topics, tags=None, **topic):
        """Give Topics, or the settings of one."""
        self.topics, self.tags = topics or ([Topic(**topic)] if topic else []), tags
        self.memory, self.requests = {}, []
        self.restart()

    def restart(self):
        """With only what was stored."""
        self.router = Router(self.topics, self.tags, dict(self.memory), outputs=["wearline/alerts"])
        return self

    def send(self, topic, payload, retained=False, flush=True):
        """The payload is bytes or a JSON value. Sets `items` and `rejected` to what this message gave."""
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return self.batch([(topic, body, retained)], flush)

    def batch(self, messages, flush=True):
        self.items, self.rejected = [], []
        self.take(self.router.decode(messages))
        return self.take(self.router.flush()) if flush else self

    def take(self, decoded):
        self.items += decoded.items
        self.rejected += [one.reason for one in decoded.rejected]
        self.requests += decoded.requests
        self.memory = {key: value for key, value in (self.memory | decoded.memory).items() if value}
        return self

    @property
    def readings(self):
        return [item for item in self.items if isinstance(item, Reading)]

    @property
    def events(self):
        return [item for item in self.items if isinstance(item, Event)]

    @property
    def values(self):
        """(machine, values) for each reading, with the meter among them. Nothing may have been rejected."""
        assert not self.rejected
        return [(r.machine, r.values | ({} if isnan(r.meter) else {"meter": r.meter})) for r in self.readings]

    @property
    def reason(self):
        """Why the message was refused whole."""
        assert not self.items
        (reason,) = self.rejected
        return reason
