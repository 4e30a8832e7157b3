"""Prometheus metrics.

Label cardinality is bounded: only admins create datasets, and routes are path templates.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from calibrant.errors import UnavailableError
from calibrant.services.context import ServiceContext
from calibrant.services.monitoring.tracking import list_stored_statuses

_BUCKETS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self._process_registry = CollectorRegistry()
        decisions = Counter(
            "calibrant_decisions",
            "Decisions served.",
            ["dataset", "reason"],
            registry=self._process_registry,
        )
        unrecorded_decisions = Counter(
            "calibrant_unrecorded_decisions",
            "Decisions with an id that were served but not recorded.",
            ["dataset"],
            registry=self._process_registry,
        )
        request_duration = Histogram(
            "calibrant_request_duration_seconds",
            "Time from a request's headers to the end of its response.",
            ["method", "route", "status"],
            buckets=_BUCKETS_SECONDS,
            registry=self._process_registry,
        )
        # Each getter takes the label values. Caching skips the validation and lock in `labels`.
        self.get_decision_counter = cache(decisions.labels)
        self.get_unrecorded_counter = cache(unrecorded_decisions.labels)
        self.get_duration_histogram = cache(request_duration.labels)

    def render_exposition(self, context: ServiceContext) -> bytes:
        """Return all metrics in the Prometheus text format."""
        registry: Any = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._process_registry)
        registry.register(_SnapshotCollector(context))
        registry.register(_StatusCollector(context))
        return generate_latest(registry)


class _SnapshotCollector(Collector):
    """Gauges computed from the snapshots of the worker that serves the scrape."""

    def __init__(self, context: ServiceContext) -> None:
        self._snapshots = context.snapshots

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "calibrant_snapshot_staleness_seconds",
            "Time since this replica last synchronized with the database.",
            self._snapshots.staleness_seconds,
        )
        breach_gauge = GaugeMetricFamily(
            "calibrant_breached",
            "1 while audits show that the active calibrator misses the target.",
            labels=["dataset", "revision"],
        )
        for dataset in self._snapshots.by_name.values():
            for revision, calibrator in dataset.active_calibrators.items():
                breach_gauge.add_metric([dataset.name, revision], calibrator.is_breached)
        yield breach_gauge


class _StatusCollector(Collector):
    """The stored monitor statuses. They are absent while the database is unreachable."""

    def __init__(self, context: ServiceContext) -> None:
        self._database = context.database

    def collect(self) -> Iterator[Metric]:
        gauge = GaugeMetricFamily(
            "calibrant_monitor_status",
            "1 for the current monitor status of each revision.",
            labels=["dataset", "revision", "status"],
        )
        with suppress(UnavailableError):
            for row in list_stored_statuses(self._database):
                gauge.add_metric([row.dataset, row.revision, str(row.status)], 1)
        yield gauge
