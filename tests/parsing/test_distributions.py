import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from calibrant.core.answers import UNLISTED_LABEL
from tests.parsing.helpers import capture_error, describe_answer, get_error_location
from tests.support.answers import build_answers


def parse_row(**fields):
    return build_answers([fields], labelled=False)


def get_remainder(answers):
    return float(np.exp(answers.steps[0].log_remainder[0]))


@pytest.mark.parametrize(
    "answer",
    [{"probabilities": [0.8, 0.2]}, {"logits": [3, 1.6137]}, {"logprobs": [-0.22314, -1.60944]}],
)
def test_probabilities_logprobs_and_logits_are_equivalent(answer):
    assert_allclose(softmax(parse_row(**answer).steps[0].log_probs / 2), [2 / 3, 1 / 3], atol=1e-4)


def test_logits_and_margins_match_scipy():
    logits = [700.0, -2.5, 701.0]
    assert_allclose(np.exp(parse_row(logits=logits).steps[0].log_probs), softmax(logits))
    assert_allclose(np.exp(parse_row(margin=-1.5).steps[0].log_probs), expit([1.5, -1.5]))


@pytest.mark.parametrize(
    ("answer", "expected_message"),
    [
        ({"probabilities": [3, 1.6]}, "`logits`"),
        ({"probabilities": {"a": 1.2}}, "between 0 and 1"),
        ({"probabilities": [-0.2, -1.6]}, "`logprobs`"),
        ({"probabilities": {"a": 0.9, "b": 0.8}}, "sum to 1.7"),
        ({"probabilities": {"a": 0.9, "b": 0.8}}, "`confidence`"),
        ({"probabilities": [0.506, 0.505]}, "rounding error"),
        ({"probabilities": [0.0106] * 100}, "rounding error"),
        ({"probabilities": [0] * 255}, "probability 0"),
        ({"probabilities": []}, "at least one"),
        ({"logprobs": [0.8, 0.2]}, "at most 0"),
        ({"logprobs": [-9999, -9999]}, "probability 0"),
        ({"logits": [2.0]}, "`margin`"),
        ({"confidence": 83}, "between 0 and 1"),
        ({"score": -0.5}, "`margin`"),
    ],
)
def test_invalid_values_are_rejected_with_a_specific_message(answer, expected_message):
    error = capture_error(parse_row, **answer)
    assert (error.status, get_error_location(error)) == (422, (0, *answer))
    assert expected_message in error.detail


@pytest.mark.parametrize(
    ("probabilities", "expected_confidence", "expected_remainder"),
    [
        ({"a": 1.00001, "b": 0.00001}, 1.00001 / 1.00002, 0),
        ({"a": 1.0001}, 1, 0),
        ([0.33, 0.33, 0.33], 0.33, 0.01),
        ([0.34, 0.34, 0.33], 0.34 / 1.01, 0),
        ([0.505, 0.505], 0.5, 0),
        ([0.86] + [0] * 29, 0.86, 0.14),
        ({"A": 0.0099, "B": 0.0001}, 0.0099, 0.99),
    ],
)
def test_sum_above_one_is_renormalized_and_sum_below_one_is_kept(
    probabilities, expected_confidence, expected_remainder
):
    answers = parse_row(probabilities=probabilities)
    assert answers.confidence[0] == pytest.approx(expected_confidence, rel=1e-12)
    assert get_remainder(answers) == pytest.approx(expected_remainder)


def test_row_with_rounding_error_does_not_affect_other_rows():
    exact_row = {"probabilities": [0.7, 0.3], "label": 0}
    batch = build_answers([exact_row, {"probabilities": [0.699, 0.3], "label": 0}, exact_row])
    assert describe_answer(batch, 2) == describe_answer(build_answers([exact_row]))


def test_unlisted_label_is_incorrect_and_belongs_to_the_remainder():
    answers = build_answers([{"probabilities": {"A": 0.8, "B": 0.15}, "label": "C"}])
    assert (answers.correct[0], answers.steps[0].label[0]) == (False, UNLISTED_LABEL)
    assert get_remainder(answers) == pytest.approx(0.05)


def test_zero_probability_ranks_below_tiny_probability():
    rows = [{"probabilities": {"a": 1, "b": 0}}, {"probabilities": {"a": 0.999999999, "b": 1e-9}}]
    answers = build_answers(rows, labelled=False)
    assert answers.confidence[0] > answers.confidence[1]
    assert answers.steps[0].log_probs[1] < answers.steps[0].log_probs[3]


@pytest.mark.parametrize("sentinel", [-9999.0, -3.4028235e38])
def test_sentinel_logprob_becomes_negative_infinity(sentinel):
    assert parse_row(logprobs=[-0.1, sentinel]).steps[0].log_probs[1] == -np.inf
