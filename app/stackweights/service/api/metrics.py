"""Prometheus metrics of one server."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from stackweights.core.errors import UnavailableError
from stackweights.service.jobs.pool import Pool
from stackweights.service.operations.predicting import Usage
from stackweights.service.storage.database import Database
from stackweights.service.storage.jobs import count_jobs, oldest_wait_seconds

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900)


class Metrics:
    def __init__(self, database: Database, fits: Pool) -> None:
        self._database = database
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "stackweights_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self._seconds = Histogram(
            "stackweights_request_seconds",
            "Time to answer a request.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._of_predictions = (
            self._by_version("predictions", "Rows predicted."),
            self._by_version("missing_model_rows", "Rows that lacked a required model."),
            self._by_version("score_shift", "Requests with the warning score_shift."),
        )
        self._series: dict[tuple[str, int | str], list[Counter]] = {}
        self._gauge("fit_processes", "This server's fit processes.").set(fits.size)
        self._gauge("fits_running", "Its busy fit processes.").set_function(lambda: fits.busy)
        self._gauge("fits_waiting", "Fits waiting for one.").set_function(lambda: fits.waiting)
        self._database_up = self._gauge("database_up", "1 if the database answers.")
        self._jobs = self._gauge("jobs", "Jobs in the database, from all servers.", "status")
        self._oldest_wait = self._gauge("queue_age_seconds", "Age of the oldest queued job.")

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def count_prediction(self, usage: Usage) -> None:
        """Combiners with no name share one series, so that ids cannot multiply the series."""
        labels = (usage.name or "", usage.version or "")
        if labels not in self._series:
            self._series[labels] = [counter.labels(*labels) for counter in self._of_predictions]
        counts = (usage.rows, usage.rows_with_gaps, usage.has_shifted)
        for series, count in zip(self._series[labels], counts, strict=True):
            if count:
                series.inc(count)

    def render(self) -> bytes:
        """The text format, with the queue's figures read just now."""
        try:
            for status, count in count_jobs(self._database).items():
                self._jobs.labels(status).set(count)
            self._oldest_wait.set(oldest_wait_seconds(self._database))
            self._database_up.set(1)
        except UnavailableError:
            self._jobs.clear()
            self._oldest_wait.set(float("nan"))
            self._database_up.set(0)
        return generate_latest(self._registry)

    def _by_version(self, name: str, meaning: str) -> Counter:
        labels = ("name", "version")
        return Counter(f"stackweights_{name}", meaning, labels, registry=self._registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"stackweights_{name}", meaning, labels, registry=self._registry)
