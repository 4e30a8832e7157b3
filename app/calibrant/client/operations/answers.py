"""Labelled answers and their uploads."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Unpack

lazy import httpx2

from calibrant import limits
from calibrant.atomic_files import Destination, open_destination
from calibrant.client.effects import Effects, call_blocking, operation
from calibrant.client.operations.keywords import RevisionKeywords, UploadKeywords
from calibrant.client.responses import build_unexpected_response_error, decode_result, is_json_lines
from calibrant.client.retries import Retry
from calibrant.client.transport import Payload, Query, Transport, build_dataset_path
from calibrant.inputs import encode_json, open_answers
lazy from calibrant.views.uploads import Stored, UploadView


class AnswerOperations(Transport):
    @operation
    def replace_answers(
        self,
        dataset: str,
        answers: Any,
        *,
        labels: Any = None,
        ids: Any = None,
        activate: bool = True,
        settings: dict[str, Any] | None = None,
        file_format: str | None = None,
        **query: Unpack[UploadKeywords],
    ) -> Effects[Stored]:
        """Replace the revision's labelled answers, as a new upload. `fit` describes the inputs.

        `settings` apply to parsing these answers only.
        """
        inputs = {"answers": answers, "labels": labels, "ids": ids, "file_format": file_format}
        return (yield from self._upload_answers("PUT", dataset, inputs, activate, settings, query))

    @operation
    def add_answers(
        self,
        dataset: str,
        answers: Any,
        *,
        labels: Any = None,
        ids: Any = None,
        activate: bool = True,
        settings: dict[str, Any] | None = None,
        file_format: str | None = None,
        **query: Unpack[UploadKeywords],
    ) -> Effects[Stored]:
        """As `replace_answers`, but keep the stored answers, except those with the same id."""
        inputs = {"answers": answers, "labels": labels, "ids": ids, "file_format": file_format}
        return (yield from self._upload_answers("POST", dataset, inputs, activate, settings, query))

    @operation
    def export_answers(
        self,
        dataset: str,
        path: Destination,
        *,
        revision: str | None = None,
        upload: int | None = None,
        include_audits: bool = False,
    ) -> Effects[None]:
        """Write the labelled answers, as JSON Lines, to a path or a binary file."""
        include = "audits" if include_audits else None
        with open_destination(path) as file:
            response = yield from self._send(
                "GET",
                build_dataset_path(dataset, "/answers"),
                {"revision": revision, "upload": upload, "include": include},
                retry=Retry.IF_REJECTED,  # A lost response may be partly written.
                is_job=True,
                write_block=file.write,
            )
            if not is_json_lines(response):
                raise build_unexpected_response_error(response)

    @operation
    def list_uploads(
        self, dataset: str, **query: Unpack[RevisionKeywords]
    ) -> Effects[list[UploadView]]:
        response = yield from self._send("GET", build_dataset_path(dataset, "/uploads"), query)
        return decode_result(response, list[UploadView], "uploads")

    @operation
    def restore_upload(
        self, dataset: str, number: int, **query: Unpack[RevisionKeywords]
    ) -> Effects[UploadView]:
        """Make an upload the revision's answers again. The active calibrator does not change."""
        path = build_dataset_path(dataset, f"/uploads/{number:d}/restore")
        return decode_result((yield from self._send("POST", path, query, is_job=True)), UploadView)

    @operation
    def delete_upload(
        self, dataset: str, number: int, **query: Unpack[RevisionKeywords]
    ) -> Effects[None]:
        """Erase an inactive upload."""
        path = build_dataset_path(dataset, f"/uploads/{number:d}")
        yield from self._send("DELETE", path, query, is_job=True)

    def _upload_answers(
        self,
        method: str,
        dataset: str,
        inputs: dict[str, Any],
        activate: bool,
        settings: dict[str, Any] | None,
        query: Query,
    ) -> Effects[Stored]:
        query = {**query, "activate": activate, "settings": encode_json(settings or {}).decode()}
        path = build_dataset_path(dataset, "/answers")
        return decode_result((yield from self._send_answers(method, path, query, inputs)), Stored)

    def _send_answers(
        self, method: str, path: str, query: Query, inputs: dict[str, Any]
    ) -> Effects[httpx2.Response]:
        """Stream one request body. `inputs` are the arguments of `open_answers`."""
        with ExitStack() as stack:
            body = yield from call_blocking(lambda: stack.enter_context(open_answers(**inputs)))
            progress = self._show_progress("Uploading and reading", "B", body.size_bytes)
            record_progress = stack.enter_context(progress)

            def iter_blocks() -> Iterator[bytes]:
                body.file.seek(0)
                while block := body.file.read(limits.MIB):
                    yield block
                    record_progress(len(block))
                record_progress(0)

            payload = Payload(iter_blocks, body.headers)
            return (yield from self._send(method, path, query, payload, is_job=True))
