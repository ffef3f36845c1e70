"""The totals behind a worker's metrics."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wearline.core.alerts import is_acknowledgement
from wearline.core.outcome import Outcome

STAGES = ("decode", "state", "onnx", "decide", "commit")


@dataclass
class Counts:
    """Totals since the worker started, raised only once a batch is committed."""

    readings: Counter[str] = field(default_factory=Counter)  # applied, duplicate or rejected
    events: Counter[str] = field(default_factory=Counter)  # likewise
    alerts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind and status
    observed_failures: Counter[str] = field(default_factory=Counter)  # by component
    predicted_failures: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    unusable_values: int = 0
    batches: int = 0
    cpu: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))  # seconds
    # From receipt to commit; drained by the metrics.
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=100_000))
    newest: float | None = None  # the latest time in the last batch of readings; with none, that of receipt
    reloads: Counter[str] = field(default_factory=Counter)  # loaded or refused
    deliveries: Counter[tuple[str, str]] = field(default_factory=Counter)  # by sink, and delivered or failed
    broker_dropped: int | None = None  # as the broker itself reports
    sessions_lost: int = 0
    misrouted: int = 0  # readings and events found off their machine's Kafka partition
    consumer_lag: dict[int, int] = field(default_factory=dict)  # by Kafka partition

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Count this thread's CPU time towards a stage, less that of any stage within it."""
        started = time.thread_time() - sum(self.cpu.values())
        yield
        self.cpu[name] += max(time.thread_time() - sum(self.cpu.values()) - started, 0)

    def add(self, outcome: Outcome) -> None:
        self.readings.update(outcome.readings)
        self.events.update(outcome.events)
        self.alerts.update(
            (alert.kind, alert.status) for alert in outcome.alerts if not is_acknowledgement(alert)
        )
        self.observed_failures.update(outcome.observed_failures)
        self.unusable_values += outcome.unusable_values
        for component, expected in outcome.predicted_failures.items():
            self.predicted_failures[component] += expected
