import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from calibrant import InvalidInputError, LimitExceededError, fit_calibrator, limits
from tests.support.http import CONFIDENT_ANSWER, simulate_two_option_answers

ANSWERS = simulate_two_option_answers(100)
MATRIX = np.array([[answer["probabilities"][option] for option in "ab"] for answer in ANSWERS])
LABELS = [answer["label"] for answer in ANSWERS]


@pytest.mark.parametrize("detail", [False, True])
def test_matrix_decisions_equal_those_of_its_rows(calibrator, detail):
    actual = calibrator.decide_batch(MATRIX, detail=detail)
    expected = calibrator.decide_batch(({"probabilities": row} for row in MATRIX), detail=detail)
    assert actual == expected
    assert (actual[-1], actual[9:2:-2], repr(actual)) == (
        expected[-1],
        expected[9:2:-2],
        repr(expected),
    )
    assert actual.to_pandas().equals(expected.to_pandas())
    assert actual.to_polars().equals(expected.to_polars())
    with pytest.raises(IndexError):
        actual[len(MATRIX)]


def test_every_container_gives_the_same_fit(tmp_path):
    columns = {"a": MATRIX[:, 0], "b": MATRIX[:, 1], "truth": LABELS}
    pd.DataFrame(columns).to_csv(path := tmp_path / "answers.csv", index=False)
    expected = fit_calibrator(ANSWERS, method="platt").report
    options = np.array(["a", "b"])
    assert fit_calibrator(MATRIX, labels=LABELS, options=options, method="platt").report == expected
    for table in (path, pd.DataFrame(columns), pl.DataFrame(columns)):
        parameters = {"label_column": "truth", "option_columns": ["a", "b"]}
        assert fit_calibrator(table, method="platt", **parameters).report == expected


def test_fit_is_independent_of_the_blas_thread_count():
    answers, reports = simulate_two_option_answers(12_000), []  # BLAS splits only long sums.
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            reports.append(fit_calibrator(answers, method="platt").report)
    assert reports[0] == reports[1]


def test_ids_are_returned_but_not_recorded_or_exported(calibrator):
    decisions = calibrator.decide_batch(MATRIX[:2], ids=[7, "t8"])
    assert [(row.id, row.audit, row.recorded) for row in decisions] == [
        ("7", False, False),
        ("t8", False, False),
    ]
    assert b'"0-17"' not in calibrator.to_json()


def test_empty_batch_has_no_decisions(calibrator):
    assert calibrator.decide_batch([]) == calibrator.decide_batch(MATRIX[:0]) == []


def test_input_is_not_modified(calibrator):
    answers = [{"id": i, "probabilities": [0.7, 0.3], "label": "a"} for i in range(9)]
    original = copy.deepcopy(answers)
    fit_calibrator(answers, options=["a", "b"], method="platt").evaluate(answers)
    calibrator.decide_batch(answers), calibrator.decide(answers[0])
    assert answers == original


def test_unpickled_calibrator_decides_identically_in_threads(calibrator):
    restored = pickle.loads(pickle.dumps(calibrator))
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(restored.decide, ANSWERS)) == calibrator.decide_batch(ANSWERS)


def test_error_names_the_row_in_a_later_chunk(calibrator):
    with pytest.raises(InvalidInputError, match=r"row 5000, `probabilities"):
        calibrator.decide_batch([CONFIDENT_ANSWER] * 5000 + [{"probabilities": [2, 0]}])


@pytest.mark.parametrize(
    "parameters",
    [{"target_accuracy": 98}, {"method": "best"}, {"options": "ab"}, {"max_weight": 0.5}],
)
def test_invalid_parameter_is_named(parameters):
    with pytest.raises(InvalidInputError) as caught:
        fit_calibrator(ANSWERS, **parameters)
    assert [fault.field for fault in caught.value.faults] == list(parameters)


def test_misspelled_parameter_is_rejected():
    with pytest.raises(TypeError, match="'target'"):
        fit_calibrator(ANSWERS, target=0.9)


def test_unsupported_method_is_an_input_error():
    with pytest.raises(InvalidInputError, match="requires a probability for each option"):
        fit_calibrator([{"confidence": 0.5, "correct": True}], method="isotonic_per_option")


def test_answer_limit_applies(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANSWERS_PER_REVISION", 99)
    with pytest.raises(LimitExceededError, match="limit of 99 answers"):
        fit_calibrator(ANSWERS)


@pytest.mark.parametrize("row_count", [1, 100])
def test_notebook_summary_has_two_plots_and_escapes_option_names(row_count):
    names = {"a": "<script>a</script>", "b": "b & c"}
    labels = [names[label] for label in LABELS[:row_count]]
    calibrator = fit_calibrator(
        MATRIX[:row_count], labels=labels, options=list(names.values()), target_accuracy=0.8
    )
    root = ElementTree.fromstring(calibrator._repr_html_())  # IPython's display protocol
    assert [plot.get("aria-label") for plot in root.iter("svg")] == ["Reliability", "Coverage"]
    assert (names["a"] in root.itertext()) == (row_count == 100)
    assert root.find(".//script") is None
    assert ("defers everything" in repr(calibrator)) == (row_count == 1)
