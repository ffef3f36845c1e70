"""The worker's metrics, read from its counts when Prometheus asks. Nothing runs between scrapes."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from wearline.core.alerts import KINDS_BY_URGENCY
from wearline.stores.contract import OUTBOX, StoreDown
from wearline.web.fleet_metrics import fleet_metrics
from wearline.web.view import View

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, np.inf)
_STORE_WAIT = 0.5  # seconds; metrics matter most when the store is stalled
_OUTCOMES = ("applied", "duplicate", "rejected")


def _counter(
    name: str, text: str, labels: list[str], values: Mapping[Any, float], expected: Iterable[Any]
) -> Metric:
    """The `expected` series start at 0, or Prometheus would miss their first increase."""
    family = CounterMetricFamily(f"wearline_{name}", text, labels=labels)
    for key, value in (dict.fromkeys(expected, 0.0) | dict(values)).items():
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"wearline_{name}", text, labels=labels)
    for key, value in dict(values).items():
        family.add_metric(key if isinstance(key, tuple) else [str(key)], value)
    return family


class Metrics(Collector):
    """One thread at a time calls `scrape`. `readers` runs what may block on the store."""

    def __init__(self, view: View, readers: Executor) -> None:
        self._view, self._readers, self._version = view, readers, version("wearline")
        self._latencies, self._latency_sum = np.zeros(len(_BUCKETS), np.int64), 0.0
        self._depths: Future[dict[str, int]] | None = None
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def scrape(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._identity()
        yield from self._input()
        yield from self._delivery()
        yield from self._model()
        yield self._latency()
        if self._view.catalog():  # the bridge has none
            yield from fleet_metrics(self._view)

    def _identity(self) -> Iterator[Metric]:
        problems = dict(self._view.health.problems)
        yield _gauge("build_info", "The version of Wearline.", ["version"], {self._version: 1})
        yield GaugeMetricFamily("wearline_ready", "1 while /readyz answers 200.", not problems)
        parts = dict.fromkeys(("source", "state", "store"), 0) | dict.fromkeys(problems, 1)
        yield _gauge(
            "problem", "1 while a subsystem keeps the worker from being ready.", ["subsystem"], parts
        )
        text = "1 while the worker warns of trouble that leaves it ready, such as lost messages."
        yield _gauge("warning", text, ["subject"], dict.fromkeys(self._view.health.warnings(), 1))

    def _input(self) -> Iterator[Metric]:
        counts = self._view.counts
        yield _counter("readings", "Readings committed or rejected.", ["outcome"], counts.readings, _OUTCOMES)
        yield _counter("events", "Events committed or rejected.", ["outcome"], counts.events, _OUTCOMES)
        yield _counter("stage_cpu_seconds", "CPU time spent on input.", ["stage"], counts.cpu, counts.cpu)
        for name, text, value in (
            ("unusable_values", "Values that the sensor checks refused.", counts.unusable_values),
            ("batches", "Batches committed.", counts.batches),
            ("sessions_lost", "Times that the broker lost our place in the stream.", counts.sessions_lost),
            ("misrouted", "Readings and events found off their machine's Kafka partition.", counts.misrouted),
            ("broker_dropped_messages", "Dropped by the broker, for any client.", counts.broker_dropped),
        ):
            if value is not None:
                yield CounterMetricFamily(f"wearline_{name}", text, value)
        if counts.newest is not None:
            text = "The time that the latest reading carries, or failing that of its receipt."
            yield GaugeMetricFamily("wearline_last_reading_timestamp_seconds", text, counts.newest)
        if counts.consumer_lag:
            text = "Kafka records that wait in a partition which this worker owns."
            yield _gauge("consumer_lag_messages", text, ["partition"], counts.consumer_lag)

    def _delivery(self) -> Iterator[Metric]:
        counts, sinks = self._view.counts, list(self._view.outbox.sinks)
        changes = product(KINDS_BY_URGENCY, ("firing", "resolved"))
        yield _counter("alerts", "Alerts raised and resolved.", ["kind", "status"], counts.alerts, changes)
        text = "Alerts delivered, refused or dropped, and attempts that failed."
        outcomes = product(sinks, ("delivered", "failed", "refused", "dropped"))
        yield _counter("deliveries", text, ["sink", "outcome"], counts.deliveries, outcomes)
        text = (
            "Alerts not yet delivered, by all workers of the store. Absent while the store does not answer."
        )
        yield _gauge("outbox_alerts", text, ["sink"], self._outbox_depths())

    def _outbox_depths(self) -> dict[str, int]:
        store, sinks = self._view.store, list(self._view.outbox.sinks)
        if self._depths is None or self._depths.done():
            self._depths = self._readers.submit(lambda: {sink: store.count(OUTBOX + sink) for sink in sinks})
        try:
            return self._depths.result(_STORE_WAIT)
        except (StoreDown, TimeoutError):
            return {}

    def _model(self) -> Iterator[Metric]:
        counts, catalog = self._view.counts, self._view.catalog()
        models = {
            (one.component.name, one.manifest.family, one.manifest.layout.unit, one.manifest.checksum[:12]): 1
            for one in catalog
        }
        yield _gauge("model_info", "The models in use.", ["component", "family", "unit", "checksum"], models)
        text = "Changed model bundles."
        yield _counter("model_reloads", text, ["outcome"], counts.reloads, ("loaded", "refused"))
        names = [served.component.name for served in catalog]
        text = "Failures that events reported."
        yield _counter("failures_observed", text, ["component"], counts.observed_failures, names)
        text = "Failures that the model predicted: its hazard, summed over the age that parts have run."
        yield _counter("failures_predicted", text, ["component"], counts.predicted_failures, names)

    def _latency(self) -> Metric:
        waiting = self._view.counts.latencies
        seconds = [waiting.popleft() for _ in range(len(waiting))]
        self._latencies += np.bincount(np.searchsorted(_BUCKETS, seconds), minlength=len(_BUCKETS))
        self._latency_sum += sum(seconds)
        bounds = [*map(str, _BUCKETS[:-1]), "+Inf"]
        return HistogramMetricFamily(
            "wearline_commit_latency_seconds",
            "From the receipt of a batch's first message to the batch's commit.",
            list(zip(bounds, self._latencies.cumsum().tolist(), strict=True)),
            self._latency_sum,
        )
