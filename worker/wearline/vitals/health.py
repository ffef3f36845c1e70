"""Whether a worker is ready and alive."""

import logging
import threading
import time

log = logging.getLogger(__name__)

_STALLED = 120.0
_WARNING_LASTS = 86400.0


class Stopping(Exception):
    """The worker was told to stop while it waited for the store or a broker. The batch is not committed."""


class Health:
    """Ready while no part of the worker reports a problem; alive while its main loop turns."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {"source": "starting", "state": "starting"}
        self._warnings: dict[str, tuple[str, float]] = {}  # by subject: the text, and when it lapses
        self.port = 0  # on which the web server listens, once it does
        self.stop = threading.Event()  # set to end the worker
        self._beat = time.monotonic()

    def report(self, part: str, problem: str | None) -> None:
        """Logs each change once. None clears the part's problem."""
        before = self.problems.get(part)
        if problem is None:
            if self.problems.pop(part, "starting") != "starting":
                log.info("%s: working again", part)
        elif problem != before:
            self.problems[part] = problem
            log.warning("%s: %s", part, problem)

    def warn(self, subject: str, text: str, seconds: float = _WARNING_LASTS) -> None:
        """Trouble that leaves the worker ready, such as lost messages. It is logged when it begins."""
        if subject not in self.warnings():
            log.warning("%s", text)
        self._warnings[subject] = text, time.monotonic() + seconds

    def warnings(self) -> dict[str, str]:
        """Those that have not lapsed, by subject."""
        now = time.monotonic()
        return {subject: text for subject, (text, until) in list(self._warnings.items()) if until > now}

    def beat(self) -> None:
        self._beat = time.monotonic()

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._beat < _STALLED
