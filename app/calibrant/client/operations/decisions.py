"""Decisions on single answers and on batches."""

from collections.abc import Sized
from contextlib import closing
from functools import partial
from typing import Any, Unpack

from msgspec import Struct

from calibrant.client.batches import (
    BatchBody,
    BatchDecisions,
    build_outage_decisions,
    has_policy_change,
    log_outage,
)
from calibrant.client.effects import Effects, call_blocking, operation
from calibrant.client.errors import SplitBatchWarning, is_outage, note_completed_rows, warn_caller
from calibrant.client.operations.keywords import (
    BatchKeywords,
    DecisionKeywords,
    RevisionKeywords,
    TableKeywords,
)
from calibrant.client.responses import convert_value, decode_result
from calibrant.client.retries import Retry
from calibrant.client.transport import Payload, Query, Transport, build_dataset_path
from calibrant.errors import CalibrantError
from calibrant.inputs import Body, encode_json, split_answers
from calibrant.inputs.bodies import is_file
from calibrant.inputs.encoding import convert_answer
from calibrant.inputs.frames import is_frame
from calibrant.inputs.reading import create_answer_file
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings
from calibrant.runtime.decision import Decision
lazy from calibrant.parsing.files import ColumnNames, ColumnReport
lazy from calibrant.runtime.validation import translate_validation_errors

_MAX_QUICK_ROWS = 1_000  # Fewer answers need neither a worker thread nor a progress bar.
_MAX_QUICK_BYTES = 512 * 1024  # The service may queue a larger batch, or a file, as a job.


class _OptionList(Struct):
    """`views.datasets.OptionList`, whose module is slow to import."""

    options: list[str] | None
    segment_field: str | None = None
    feature_fields: list[str] | None = None
    positive_option: str | None = None


class DecisionOperations(Transport):
    @operation
    def decide(
        self, dataset: str, answer: Any, **query: Unpack[DecisionKeywords]
    ) -> Effects[Decision]:
        """Decide whether to act on one answer: a mapping, or a response from a vendor's SDK.

        An answer with an `id` is recorded. With `dry_run`, nothing is recorded or counted.
        """
        path, fields = build_dataset_path(dataset, "/decisions"), convert_answer(answer, None)
        content = encode_json(fields)
        is_idempotent = fields.get("id") is not None or query.get("dry_run")
        retry = Retry.IDEMPOTENT if is_idempotent else Retry.IF_REJECTED
        try:
            response = yield from self._send("POST", path, query, Payload(content), retry=retry)
        except CalibrantError as error:
            self._raise_unless_deferrable(error)
            return build_outage_decisions([decode_json(content, Answer)])[0]
        return decode_result(response, Decision)

    @operation
    def decide_batch(
        self,
        dataset: str,
        answers: Any,
        *,
        ids: Any = None,
        file_format: str | None = None,
        **query: Unpack[BatchKeywords],
    ) -> Effects[BatchDecisions]:
        """Decide an iterable of answers, a DataFrame, a NumPy matrix, a path or a binary file.

        Input above the service's batch limits is split into several requests. If the calibrator
        changes between them, there is a `SplitBatchWarning`.
        """
        path = build_dataset_path(dataset, "/decisions/batch")
        table = {
            name: value
            for name, value in query.items()
            if name in TableKeywords.__optional_keys__ and value is not None
        }
        columns = _validate_columns(table) if table else None
        parsing, is_down = DEFAULT_PARSING, False
        if is_file(answers) or is_frame(answers):
            try:
                parsing = yield from self._fetch_parsing_settings(
                    dataset, {"revision": query.get("revision")}
                )
            except CalibrantError as error:
                self._raise_unless_deferrable(error)
                is_down = True

        row_count = len(answers) if isinstance(answers, Sized) and not is_file(answers) else None
        is_quick = row_count is not None and row_count <= _MAX_QUICK_ROWS
        parts = split_answers(
            answers, ids=ids, parsing=parsing, columns=columns, file_format=file_format
        )
        decisions: list[Decision] = []
        column_report, recorded_count, served_count, request_count = None, 0, 0, 0
        progress = self._show_progress("Deciding", " answers", row_count, is_quick=is_quick)
        with closing(parts), progress as record_progress:
            while True:
                with note_completed_rows(recorded_count, "answers were decided as live traffic"):
                    part = yield from call_blocking(partial(next, parts, None), is_quick=is_quick)
                    if part is None:
                        break
                    part_query = {**query, **dict.fromkeys(table if part.is_normalized else ())}
                    with part.locate_errors():
                        batch = (
                            None
                            if is_down
                            else (yield from self._send_part(path, part_query, part))
                        )
                        if batch is None:
                            is_down = True
                            defer_part = partial(_defer_part, part, parsing, columns)
                            batch = yield from call_blocking(defer_part)
                decisions += batch.decisions
                record_progress(len(batch.decisions))
                if not is_down:
                    served_count, request_count = len(decisions), request_count + 1
                    recorded_count = 0 if query.get("dry_run") else len(decisions)
                    column_report = batch.columns and convert_value(batch.columns, ColumnReport)
        if request_count > 1 and has_policy_change(decisions[:served_count]):
            warn_caller(
                "The batch was split, and the calibrator or its threshold changed between the "
                "requests. See each decision's `calibrator` and `threshold`.",
                SplitBatchWarning,
            )
        return BatchDecisions(decisions, column_report or None)

    @operation
    def get_options(
        self, dataset: str, **query: Unpack[RevisionKeywords]
    ) -> Effects[list[str] | None]:
        """Return the dataset's `options` setting. Unlike `get_dataset`, it accepts a client key."""
        options = (yield from self._fetch_parsing_settings(dataset, query)).options
        return None if options is None else list(options)

    def _fetch_parsing_settings(self, dataset: str, query: Query) -> Effects[ParsingSettings]:
        response = yield from self._send("GET", build_dataset_path(dataset, "/options"), query)
        body = decode_result(response, _OptionList)
        features = tuple(body.feature_fields or ())
        return ParsingSettings(
            body.options, None, body.segment_field, features, body.positive_option
        )

    def _send_part(self, path: str, query: Query, part: Body) -> Effects[BatchBody | None]:
        """Return None if the part is to be deferred because of an outage."""
        is_quick = part.format == "json" and part.size_bytes < _MAX_QUICK_BYTES
        payload = Payload(
            (yield from call_blocking(part.file.read, is_quick=is_quick)), part.headers
        )
        retry = Retry.IDEMPOTENT if query.get("dry_run") else Retry.IF_REJECTED
        try:
            response = yield from self._send(
                "POST", path, query, payload, retry=retry, is_job=not is_quick
            )
        except CalibrantError as error:
            self._raise_unless_deferrable(error)
            return None
        return (
            yield from call_blocking(partial(decode_result, response, BatchBody), is_quick=is_quick)
        )

    def _raise_unless_deferrable(self, error: CalibrantError) -> None:
        if not (self._defer_on_outage and is_outage(error)):
            raise error
        log_outage(error)


def _validate_columns(table: dict[str, Any]) -> ColumnNames:
    with translate_validation_errors():
        return ColumnNames(**table)


def _defer_part(part: Body, parsing: ParsingSettings, columns: ColumnNames | None) -> BatchBody:
    columns = None if part.is_normalized else columns
    file = create_answer_file(part, parsing, columns, labelled=False)
    with file.locate_errors():
        answers = (answer for chunk in file.iter_chunks() for answer in chunk)
        return BatchBody(build_outage_decisions(answers))
