import asyncio
from unittest.mock import Mock

from calibrant.errors import InvalidInputError
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from calibrant.runtime.settings import DecisionQuery
from calibrant.services.decisions.pipeline import DecisionPipeline
from calibrant.services.decisions.writer import DecisionWriter
from tests.support.http import CONFIDENT_ANSWER, simulate_two_option_answers
from tests.support.timeouts import TIMEOUT_SECONDS


def decide_concurrently(dataset, rows):
    """Submit `rows` in one iteration of the event loop, and return each decision or error."""
    context = dataset.client.app.api.state.context

    async def submit_rows():
        pipeline = await context.pipelines.get_pipeline(dataset.name, DecisionQuery())
        calls = [context.micro_batcher.decide_answer(pipeline, row) for row in rows]
        return await asyncio.gather(*calls, return_exceptions=True)

    return dataset.client.portal.call(submit_rows)


def test_decisions_are_independent_of_batching(fitted_dataset):
    answers = simulate_two_option_answers(40, seed=1)
    expected_confidences = [
        decision["confidence"] for decision in fitted_dataset.decide_batch(answers)
    ]

    def build_rows():
        return [
            Answer(id=index if index % 2 else None, probabilities=answer["probabilities"])
            for index, answer in enumerate(answers)
        ]

    decisions = decide_concurrently(fitted_dataset, build_rows())
    assert [decision.confidence for decision in decisions] == expected_confidences
    assert [decision.recorded for decision in decisions] == [False, True] * 20
    invalid_row = Answer(probabilities={"a": 2})
    *valid_results, error = decide_concurrently(fitted_dataset, [*build_rows(), invalid_row])
    assert valid_results == decisions
    assert isinstance(error, InvalidInputError)


def test_cancelling_the_first_caller_leaves_the_batch_decided(fitted_dataset):
    context = fitted_dataset.client.app.api.state.context
    decide_concurrently(fitted_dataset, [Answer(**CONFIDENT_ANSWER)] * 2)  # The next one is queued.

    async def cancel_first_call():
        pipeline = await context.pipelines.get_pipeline(fitted_dataset.name, DecisionQuery())
        first, second = (
            asyncio.create_task(context.micro_batcher.decide_answer(pipeline, row))
            for row in (Answer(**CONFIDENT_ANSWER), Answer(**CONFIDENT_ANSWER))
        )
        asyncio.get_running_loop().call_soon(first.cancel)
        return (await asyncio.wait_for(second, TIMEOUT_SECONDS)).decision, first.cancelled()

    assert fitted_dataset.client.portal.call(cancel_first_call) == ("act", True)


def test_validation_error_is_independent_of_batching(dataset):
    dataset.fit([{"score": 0.9, "label": 1}, {"score": 0.1, "label": 0}], method="platt")
    body = b'{"format": "huggingface", "response": [{"label": "a", "score": 0.9}]}'
    (single_error,) = decide_concurrently(dataset, [decode_json(body, Answer)])
    batched_error, _ = decide_concurrently(dataset, [decode_json(body, Answer), Answer(score=0.5)])
    assert batched_error.faults == single_error.faults


def test_batches_form_only_while_requests_are_concurrent(fitted_dataset, monkeypatch):
    decide_rows, batch_sizes = DecisionPipeline.decide_rows, []

    def record_batch_size(pipeline, rows):
        batch_sizes.append(len(rows))
        return decide_rows(pipeline, rows)

    monkeypatch.setattr(DecisionPipeline, "decide_rows", record_batch_size)
    for request_count in (1, 1, 5, 5, 1, 5):
        rows = [Answer(**CONFIDENT_ANSWER) for _ in range(request_count)]
        decide_concurrently(fitted_dataset, rows)
    assert batch_sizes[-6:] == [1, 4, 5, 1, 1, 4]


def test_failure_of_the_writer_reaches_every_caller(fitted_dataset, monkeypatch):
    monkeypatch.setattr(DecisionWriter, "submit_records", Mock(side_effect=RuntimeError))
    rows = [Answer(id=index, **CONFIDENT_ANSWER) for index in range(3)]
    assert list(map(type, decide_concurrently(fitted_dataset, rows))) == [RuntimeError] * 3
