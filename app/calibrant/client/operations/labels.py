"""Recorded decisions and their labels."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, Literal, Unpack

import msgspec

from calibrant import limits
from calibrant.client.effects import Effects, call_blocking, operation
from calibrant.client.errors import note_completed_rows
from calibrant.client.operations.keywords import LabelTableKeywords, RevisionKeywords
from calibrant.client.responses import decode_result
from calibrant.client.retries import Retry
from calibrant.client.transport import Payload, Transport, build_dataset_path
from calibrant.errors import build_input_error
from calibrant.inputs import open_answers, split_answers
from calibrant.inputs.bodies import is_file
lazy from calibrant.parsing.files import ColumnNames, FileSpec
lazy from calibrant.parsing.files.label_reader import LabelFile
lazy from calibrant.runtime.validation import translate_validation_errors
lazy from calibrant.views.decisions import RecordPage
lazy from calibrant.views.labels import LabelsMatched


class LabelOperations(Transport):
    @operation
    def list_decisions(
        self,
        dataset: str,
        *,
        revision: str | None = None,
        id: str | int | None = None,
        awaiting_label: bool = False,
        order: Literal["oldest", "newest"] | None = None,
        after: int | None = None,
        limit: int | None = None,
    ) -> Effects[RecordPage]:
        """Return one page of recorded decisions. Pass its `next` as `after` until that is None."""
        filters = {"revision": revision, "id": id, "awaiting_label": awaiting_label}
        query = {**filters, "order": order, "after": after, "limit": limit}
        response = yield from self._send("GET", build_dataset_path(dataset, "/decisions"), query)
        return decode_result(response, RecordPage)

    @operation
    def add_labels(
        self,
        dataset: str,
        labels: Any,
        *,
        revision: str | None = None,
        file_format: str | None = None,
        **columns: Unpack[LabelTableKeywords],
    ) -> Effects[LabelsMatched]:
        """Label recorded decisions and pool answers. A long input is split into several requests.

        `labels` is a path, a binary file, a DataFrame or an iterable of mappings, such as
        `{"id": "t1", "label": "refund"}`. A file's rows without a label are skipped.
        """
        if not is_file(labels):
            if any(columns.values()):
                raise build_input_error("Table parameters apply only to a file of labels.")
            rows = yield from call_blocking(lambda: _extract_rows(labels))
            return (yield from self._send_labels(dataset, rows, revision))
        file = yield from call_blocking(lambda: _read_label_file(labels, file_format, columns))
        with file.locate_errors():
            rows = map(msgspec.to_builtins, file.labels)
            return (yield from self._send_labels(dataset, rows, revision))

    @operation
    def delete_label(
        self, dataset: str, id: str | int, **query: Unpack[RevisionKeywords]
    ) -> Effects[None]:
        """Remove a label. An item of the queue is then listed again."""
        yield from self._send("DELETE", build_dataset_path(dataset, "/labels"), {**query, "id": id})

    def _send_labels(
        self, dataset: str, rows: Any, revision: str | None, *, is_quick: bool = False
    ) -> Effects[LabelsMatched]:
        path, query = build_dataset_path(dataset, "/labels"), {"revision": revision}
        matched_count, unknown_ids = 0, list[str]()
        parts = split_answers(rows, limits.MAX_LABELS_PER_REQUEST, limits.MAX_SMALL_BODY_BYTES)
        progress = self._show_progress("Labelling", " labels", is_quick=is_quick)
        with closing(parts), progress as record_progress:
            sent_count = 0
            while True:
                with note_completed_rows(sent_count, "labels were stored"):
                    if not (part := (yield from call_blocking(lambda: next(parts, None)))):
                        return LabelsMatched(matched_count, unknown_ids)
                    payload = Payload(part.file.read().replace(b'"answers"', b'"labels"', 1))
                    with part.locate_errors():
                        response = yield from self._send(
                            "POST", path, query, payload, retry=Retry.IDEMPOTENT, is_job=True
                        )
                result = decode_result(response, LabelsMatched)
                matched_count += result.matched
                unknown_ids += result.unknown
                sent_count += part.row_count or 0
                record_progress(part.row_count or 0)


def _read_label_file(source: Any, file_format: str | None, columns: Mapping[str, Any]) -> LabelFile:
    with translate_validation_errors():
        names = ColumnNames(**columns)
    with open_answers(source, file_format=file_format) as body:
        spec = FileSpec(body.media_type, columns=names)
        return LabelFile(body.source, spec, limits.MAX_ANSWERS_PER_REVISION)


def _extract_rows(labels: Any) -> Any:
    if hasattr(type(labels), "to_dicts"):  # Polars
        return labels.to_dicts()
    if hasattr(type(labels), "iterrows"):  # In pandas, NaN marks a missing value.
        frame = labels.reset_index() if "id" not in labels and labels.index.name == "id" else labels
        return frame.astype(object).where(frame.notna(), None).to_dict("records")
    if isinstance(labels, dict) or hasattr(type(labels), "columns"):
        raise build_input_error(
            "`labels` must be a file, a pandas or Polars DataFrame, or mappings such as "
            f"{{'id': 't1', 'label': 'refund'}}; got {type(labels).__name__}.",
            field="labels",
        )
    return labels
