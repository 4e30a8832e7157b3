"""Datasets and their revisions."""

from typing import Unpack
from urllib.parse import quote

from calibrant.client.effects import Effects, operation
from calibrant.client.errors import build_argument_error
from calibrant.client.operations.keywords import SettingKeywords
from calibrant.client.responses import decode_result
from calibrant.client.retries import Retry
from calibrant.client.transport import DATASETS_PATH, Payload, Transport, build_dataset_path
from calibrant.inputs import encode_json
lazy from calibrant.views.datasets import DatasetView, RevisionView


class DatasetOperations(Transport):
    @operation
    def list_datasets(self) -> Effects[list[DatasetView]]:
        response = yield from self._send("GET", DATASETS_PATH)
        return decode_result(response, list[DatasetView], "datasets")

    @operation
    def get_dataset(self, dataset: str) -> Effects[DatasetView]:
        """Return the dataset's settings and revisions."""
        response = yield from self._send("GET", build_dataset_path(dataset))
        return decode_result(response, DatasetView)

    @operation
    def put_dataset(
        self, dataset: str, **settings: Unpack[SettingKeywords]
    ) -> Effects[DatasetView]:
        """Create the dataset, or update the given settings. A new target requires no refit."""
        path, body = build_dataset_path(dataset), Payload(encode_json(settings))
        response = yield from self._send("PUT", path, body=body, retry=Retry.IDEMPOTENT)
        return decode_result(response, DatasetView)

    @operation
    def delete_dataset(self, dataset: str) -> Effects[None]:
        """Delete the dataset with all its answers, calibrators and decisions."""
        yield from self._send("DELETE", build_dataset_path(dataset), is_job=True)

    @operation
    def list_revisions(self, dataset: str) -> Effects[list[RevisionView]]:
        response = yield from self._send("GET", build_dataset_path(dataset, "/revisions"))
        return decode_result(response, list[RevisionView], "revisions")

    @operation
    def delete_revision(self, dataset: str, revision: str) -> Effects[None]:
        """Delete the revision with all its answers, calibrators and decisions."""
        if not revision:
            raise build_argument_error("revision", "expected a nonempty name.")
        # Unless its dots are escaped, the revision `..` would address the whole dataset.
        segment = quote(revision, safe="", errors="replace").replace(".", "%2E")
        path = build_dataset_path(dataset, f"/revisions/{segment}")
        yield from self._send("DELETE", path, is_job=True)
