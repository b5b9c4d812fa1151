"""What a serving process counts, for Prometheus.

Anyone who reaches a port can read it, so a label never holds what a user has written.
"""

from collections.abc import Callable, Iterable, Mapping

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_REGISTRY = prometheus.CollectorRegistry()
prometheus.ProcessCollector(registry=_REGISTRY)
prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
    return prometheus.Counter(f"roost_{name}", meaning, labels, registry=_REGISTRY)


def _counters(name: str, meaning: str, label: str, *values: str) -> dict[str, prometheus.Counter]:
    """Each starts at 0, or `increase()` would miss its first step."""
    counter = _counter(name, meaning, label)
    return {value: counter.labels(value) for value in values}


def _durations(name: str, meaning: str, *labels: str) -> prometheus.Histogram:
    return prometheus.Histogram(f"roost_{name}", meaning, labels, registry=_REGISTRY, buckets=_SECONDS)


REQUESTS = _counter("requests", "Requests answered.", "caller", "method", "route", "status")
REQUEST_SECONDS = _durations("request_seconds", "Time until an answer begins.", "caller", "method", "route")
RUNS = _counters("runs_finished", "Runs that have ended.", "status", "completed", "failed", "cancelled")
CHECKPOINTS = _counters("checkpoints", "Attempts to save a copy.", "outcome", "saved", "unchanged", "failed")
_TRANSACTIONS = _durations("transaction_seconds", "Database transactions, with their retries.", "kind")
READS, WRITES = _TRANSACTIONS.labels("read"), _TRANSACTIONS.labels("write")
RETRIES = _counters("transaction_retries", "Transactions tried again.", "cause", "conflict", "connection")
LAPSED_TERMS = _counter("lapsed_terms", "Terms of silent workers that this server has ended.")
FAILED_RELAYS = _counters(
    "relay_failures", "Failures to pass a request to a worker.", "cause", "unreachable", "lost", "no_worker"
)


def gauge(name: str, meaning: str, read: Callable[[], float]) -> None:
    """It is read at each scrape, on the event loop, and costs nothing in between."""
    prometheus.Gauge(f"roost_{name}", meaning, registry=_REGISTRY).set_function(read)


def gauges(name: str, meaning: str, label: str, read: Callable[[], Mapping[str, float]]) -> None:
    """Likewise, with one for each value of `label`."""

    class Family(Collector):
        def collect(self) -> Iterable[GaugeMetricFamily]:
            family = GaugeMetricFamily(f"roost_{name}", meaning, labels=[label])
            for value, amount in read().items():
                family.add_metric([value], amount)
            yield family

    _REGISTRY.register(Family())


def exposition() -> bytes:
    return prometheus.generate_latest(_REGISTRY)
