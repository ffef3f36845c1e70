"""The one place that connects to an MQTT broker.

The input has a connection to itself, with a session that outlasts it. Everything else goes on side connections,
because a broker may hang up on a topic that it refuses. Their ids begin with the input's.
"""

import logging
import secrets
import threading
from contextlib import closing, suppress

from wearline.config.brokers import MqttSettings
from wearline.config.login import redact
from wearline.formats.decoded import MAX_MESSAGE
from wearline.mqtt.endpoint import address
from wearline.mqtt.link import BrokerError, Denied, Link, Unanswered

log = logging.getLogger(__name__)

_VERSIONS = {"auto": ["5", "3.1.1"], "5": ["5"], "3.1.1": ["3.1.1"]}


class Broker:
    """Any thread may ask it for a connection."""

    def __init__(
        self,
        settings: MqttSettings,
        default_id: str = "wearline",
        *,
        has_input: bool = False,
        max_message: int = MAX_MESSAGE,
        prefer_5: bool = True,
    ) -> None:
        """Only version 5 tells of a message that the broker will not take; 3.1.1 costs less to publish with."""
        address(settings)
        self.settings, self.url = settings, redact(settings.url or "")
        self.client_id = settings.client_id or default_id
        self.has_input, self._max_message = has_input, max_message
        self._versions = sorted(_VERSIONS[settings.protocol], reverse=prefer_5)  # until one has worked
        self._input: Link | None = None
        self._input_known = threading.Event()
        # Whether it names every connection after the login, as Mosquitto's `use_username_as_clientid` does.
        self.merges_ids: bool | None = None

    def connect_input(self) -> Link:
        """The connection whose session queues messages while we are away."""
        link = self._connect(self.client_id, keep_session=True)
        if self.merges_ids is None:
            with suppress(BrokerError):  # the side connection that needs to know will report it
                self._probe("probe").close()
            if self.merges_ids:
                log.info("the broker allows one connection for each login, so everything shares the input's")
                link.close()
                resumed, link = link.resumed, self._connect(self.client_id, keep_session=True)
                link.resumed = resumed
        link.has_reader, self._input = True, link
        self._input_known.set()
        return link

    def connect(self, role: str) -> Link:
        """A side connection, which leaves no session behind. Give it back with `release`."""
        if self.has_input and not self._input_known.wait(2):
            raise BrokerError(self.settings, "not connected yet")
        if self.merges_ids is None:
            if not (link := self._probe(role)).resumed:
                return link
            link.close()
        if not self.merges_ids:
            return self._connect(self._side_id(role), keep_session=False)
        if self._input is None:
            raise Denied(
                self.settings,
                "it allows one connection for each login, and a worker has this one: use a login of your own",
            )
        if not self._input.alive:
            raise BrokerError(self.settings, self._input.ending)
        return self._input

    def release(self, link: Link) -> None:
        if not link.has_reader:
            link.close()

    def _probe(self, role: str) -> Link:
        """Ask for the session of a new id. If there is one it is a worker's, which a clean start would wipe."""
        side_id = self._side_id(role)
        link = self._connect(side_id, keep_session=True)
        self.merges_ids = link.resumed
        if link.resumed:
            return link
        with closing(link):
            return self._connect(side_id, keep_session=False)  # which ends the session that we have just made

    def _side_id(self, role: str) -> str:
        return f"{self.client_id}-{role}-{secrets.token_hex(3)}"

    def _connect(self, client_id: str, keep_session: bool) -> Link:
        """A broker may hang up on a version that it lacks, ignore it, or misread its login."""
        failures: list[BrokerError] = []
        for version in self._versions:
            try:
                link = Link(
                    self.settings,
                    client_id,
                    version_5=version == "5",
                    keep_session=keep_session,
                    max_message=self._max_message,
                )
            except (Unanswered, Denied) as failure:
                failures.append(failure)
            else:
                self._versions = [version]
                return link
        raise next((failure for failure in failures if isinstance(failure, Denied)), failures[-1])
