"""The pool of unlabelled answers, and its labelling queue."""

from typing import Any, Unpack

from calibrant.client.effects import Effects, operation
from calibrant.client.operations.answers import AnswerOperations
from calibrant.client.operations.keywords import RevisionKeywords, UploadKeywords
from calibrant.client.responses import decode_result
from calibrant.client.transport import Query, build_dataset_path
from calibrant.errors import build_input_error
lazy from calibrant.views.queue import PoolStored, PoolView, Queue


class PoolOperations(AnswerOperations):
    @operation
    def replace_pool(
        self,
        dataset: str,
        answers: Any = None,
        *,
        from_decisions: bool = False,
        ids: Any = None,
        file_format: str | None = None,
        **query: Unpack[UploadKeywords],
    ) -> Effects[PoolStored]:
        """Replace the revision's unlabelled answers. Each needs an `id`.

        `from_decisions` takes the latest recorded decisions instead of `answers`.
        """
        inputs = {"answers": answers, "ids": ids, "file_format": file_format}
        return (yield from self._upload_pool("PUT", dataset, inputs, from_decisions, query))

    @operation
    def extend_pool(
        self,
        dataset: str,
        answers: Any = None,
        *,
        from_decisions: bool = False,
        ids: Any = None,
        file_format: str | None = None,
        **query: Unpack[UploadKeywords],
    ) -> Effects[PoolStored]:
        """Add unlabelled answers. One with a known `id` replaces the stored answer."""
        inputs = {"answers": answers, "ids": ids, "file_format": file_format}
        return (yield from self._upload_pool("POST", dataset, inputs, from_decisions, query))

    @operation
    def get_pool(self, dataset: str, **query: Unpack[RevisionKeywords]) -> Effects[PoolView]:
        response = yield from self._send("GET", build_dataset_path(dataset, "/pool"), query)
        return decode_result(response, PoolView)

    @operation
    def delete_pool(self, dataset: str, **query: Unpack[RevisionKeywords]) -> Effects[None]:
        """Delete the unlabelled answers. Labels and calibrators are kept."""
        yield from self._send("DELETE", build_dataset_path(dataset, "/pool"), query, is_job=True)

    @operation
    def get_queue(
        self, dataset: str, *, revision: str | None = None, limit: int | None = None
    ) -> Effects[Queue]:
        """List the pool answers to label next, with the coverage certified so far."""
        return (yield from self._fetch_queue(dataset, revision, limit))

    def _fetch_queue(self, dataset: str, revision: str | None, limit: int | None) -> Effects[Queue]:
        path, query = build_dataset_path(dataset, "/queue"), {"revision": revision, "limit": limit}
        return decode_result((yield from self._send("GET", path, query, is_job=True)), Queue)

    def _upload_pool(
        self, method: str, dataset: str, inputs: dict[str, Any], from_decisions: bool, query: Query
    ) -> Effects[PoolStored]:
        path = build_dataset_path(dataset, "/pool")
        if from_decisions == (inputs["answers"] is not None):
            raise build_input_error("Pass either `answers` or `from_decisions`.", field="answers")
        if from_decisions:
            query = {**query, "source": "decisions"}
            response = yield from self._send(method, path, query, is_job=True)
        else:
            response = yield from self._send_answers(method, path, query, inputs)
        return decode_result(response, PoolStored)
