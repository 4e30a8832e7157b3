"""Live traffic, comparisons of revisions, and the service's own health."""

from typing import Unpack

from calibrant.client.effects import Effects, operation
from calibrant.client.operations.keywords import RevisionKeywords
from calibrant.client.responses import decode_result
from calibrant.client.transport import Transport, build_dataset_path
lazy from calibrant.views.comparison import Comparison
lazy from calibrant.views.health import Alive, Ready
lazy from calibrant.views.monitoring import Monitor


class MonitoringOperations(Transport):
    @operation
    def get_monitor(self, dataset: str, **query: Unpack[RevisionKeywords]) -> Effects[Monitor]:
        """Return the revision's status, decision counts, audited accuracy and drift."""
        path = build_dataset_path(dataset, "/monitor")
        return decode_result((yield from self._send("GET", path, query, is_job=True)), Monitor)

    @operation
    def clear_breach(self, dataset: str, **query: Unpack[RevisionKeywords]) -> Effects[None]:
        """Let the active calibrator act again."""
        yield from self._send("DELETE", build_dataset_path(dataset, "/breach"), query, is_job=True)

    @operation
    def compare(
        self,
        dataset: str,
        before: str,
        after: str,
        *,
        target_accuracy: float | None = None,
        assurance: float | None = None,
    ) -> Effects[Comparison]:
        """Compare the revision in use, `before`, with its candidate replacement, `after`."""
        path = build_dataset_path(dataset, "/comparison")
        target = {"target_accuracy": target_accuracy, "assurance": assurance}
        query = {"before": before, "after": after, **target}
        with self._show_progress("Comparing"):
            response = yield from self._send("GET", path, query, is_job=True)
        return decode_result(response, Comparison)

    @operation
    def get_liveness(self) -> Effects[Alive]:
        return decode_result((yield from self._send("GET", "/healthz")), Alive)

    @operation
    def get_readiness(self) -> Effects[Ready]:
        return decode_result((yield from self._send("GET", "/readyz")), Ready)

    @operation
    def get_metrics(self) -> Effects[str]:
        """Return the service's metrics, in the Prometheus text format."""
        return (yield from self._send("GET", "/metrics")).text
