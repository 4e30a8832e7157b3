"""Fitted calibrators and their thresholds."""

from typing import Unpack

from calibrant.atomic_files import Destination, open_destination
from calibrant.client.effects import Effects, operation
from calibrant.client.operations.keywords import RevisionKeywords, TargetKeywords
from calibrant.client.responses import decode_result
from calibrant.client.transport import Transport, build_dataset_path
lazy from calibrant.views.calibrators import (
    CalibratorSummary,
    CalibratorView,
    PlanView,
    ThresholdView,
)


class CalibratorOperations(Transport):
    @operation
    def list_calibrators(
        self, dataset: str, **query: Unpack[RevisionKeywords]
    ) -> Effects[list[CalibratorSummary]]:
        """List calibrators, oldest first. Without `revision`, all revisions are included."""
        path = build_dataset_path(dataset, "/calibrators")
        response = yield from self._send("GET", path, query, is_job=True)
        return decode_result(response, list[CalibratorSummary], "calibrators")

    @operation
    def get_calibrator(
        self, dataset: str, version: int, **query: Unpack[TargetKeywords]
    ) -> Effects[CalibratorView]:
        path = build_dataset_path(dataset, f"/calibrators/{version:d}")
        return decode_result((yield from self._send("GET", path, query)), CalibratorView)

    @operation
    def activate_calibrator(
        self, dataset: str, version: int, **query: Unpack[RevisionKeywords]
    ) -> Effects[CalibratorView]:
        """Make this version its revision's active calibrator."""
        path = build_dataset_path(dataset, f"/calibrators/{version:d}/activate")
        response = yield from self._send("POST", path, query, is_job=True)
        return decode_result(response, CalibratorView)

    @operation
    def export_calibrator(
        self,
        dataset: str,
        path: Destination,
        version: int | None = None,
        **query: Unpack[TargetKeywords],
    ) -> Effects[None]:
        """Write a file for `calibrant.load_calibrator`. `version` defaults to the active one."""
        if version is None:
            response = yield from self._send(
                "GET", build_dataset_path(dataset, "/threshold"), query
            )
            version = decode_result(response, int, "calibrator")
        route = build_dataset_path(dataset, f"/calibrators/{version:d}/export")
        response = yield from self._send("GET", route, query)
        decode_result(response, str, "format")  # A proxy's page must not replace the file.
        with open_destination(path) as file:
            file.write(response.content)

    @operation
    def get_threshold(
        self, dataset: str, **query: Unpack[TargetKeywords]
    ) -> Effects[ThresholdView]:
        """Return the active calibrator's threshold, or the reason there is none."""
        path = build_dataset_path(dataset, "/threshold")
        return decode_result((yield from self._send("GET", path, query)), ThresholdView)

    @operation
    def get_plan(self, dataset: str, **query: Unpack[TargetKeywords]) -> Effects[PlanView]:
        """Estimate coverage for a range of target accuracies, assurances and sample sizes."""
        path = build_dataset_path(dataset, "/plan")
        return decode_result((yield from self._send("GET", path, query, is_job=True)), PlanView)
