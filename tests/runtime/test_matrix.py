import tracemalloc
from functools import cache
from typing import get_args

import numpy as np
import pytest
from scipy.special import logit

from calibrant import limits
from calibrant.core.calibration.methods import Method, fit_model
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.errors import CalibrantError, InvalidInputError
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.engine import MATRIX_CHUNK_ENTRIES, DecisionEngine
from tests.support.policies import build_policy

METHODS = get_args(Method)


def simulate_matrix(row_count, option_count, seed=0):
    """Return probabilities that include ties, zeros, and row sums above and below 1."""
    rng = np.random.default_rng(seed)
    matrix = rng.dirichlet(np.full(option_count, 0.3), size=row_count)
    matrix[1::7] = matrix[1::7].round(3)
    matrix[2::7] *= 0.8
    matrix[3::7] *= np.where(matrix[3::7] < 0.9, 1.002, 1)
    matrix[4::35] = 1 / option_count
    matrix[5::35] = np.eye(option_count)[-1]
    return matrix


def simulate_values(field, row_count):
    values = np.random.default_rng(0).random(row_count)
    values[:3] = 0.5, 1e-300, 1 - 1e-16
    return logit(values) if field == "margin" else values


def build_rows(matrix, field="probabilities"):
    return [Answer(**{field: values}) for values in matrix.astype(np.float64).tolist()]


@cache
def fit_calibrator(method, field="probabilities", option_count=3):
    rng = np.random.default_rng(1)
    if field == "probabilities":
        matrix = simulate_matrix(200, option_count, seed=1)
        rows = build_rows(matrix)
        for row, label in zip(rows, (matrix * rng.random(matrix.shape)).argmax(1), strict=True):
            row.label = str(label)
    else:
        rows = build_rows(simulate_values(field, 200), field)
        for row, is_correct in zip(rows, (rng.random(200) < 0.8).tolist(), strict=True):
            row.correct = is_correct
    answers = parse_answers(rows, labelled=True)
    options_by_step = [answers.steps[0].find_shared_options()]
    model = fit_model(answers, method)
    evidence = PolicyEvidence(statistics=None)
    return Calibrator(1, "default", method, model, answers.shape, options_by_step, [], evidence)


def build_engine(calibrator, threshold=0.7, options=None, **engine_options):
    policy = build_policy(threshold)
    return DecisionEngine(calibrator, policy, parsing=ParsingSettings(options), **engine_options)


def assert_matches_rows(engine, matrix, field="probabilities"):
    original = matrix.copy()
    batch = engine.decide_rows(build_rows(matrix, field))
    batch.add_detail()
    assert engine.decide_matrix(matrix).build_decisions() == batch.decisions
    np.testing.assert_array_equal(matrix, original)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("option_count", [2, 10, 77])
def test_matrix_decisions_equal_row_decisions(method, option_count):
    calibrator = fit_calibrator(method, option_count=option_count)
    matrix = simulate_matrix(600, option_count)
    assert_matches_rows(build_engine(calibrator, detail=True), matrix)
    for variant in (matrix.astype(np.float32), np.asfortranarray(matrix), matrix[::-3, ::-1]):
        assert_matches_rows(build_engine(calibrator), variant)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("option_count", [1, 2, 3, 8, 9, 10, 17, 40])
def test_matrix_decisions_equal_single_decisions(method, option_count):
    engine = build_engine(fit_calibrator(method), detail=True)
    matrix = simulate_matrix(1_500, option_count)
    columns = engine.decide_matrix(matrix)
    for index, row in enumerate(build_rows(matrix[:40])):
        batch = engine.decide_rows([row])
        batch.add_detail()
        assert [columns.build_decision(index)] == batch.decisions


@pytest.mark.parametrize("method", ["auto", "temperature", "isotonic", "platt", "smooth"])
@pytest.mark.parametrize("field", ["score", "margin", "confidence"])
def test_one_dimensional_array_has_the_field_of_the_calibrator(method, field):
    engine = build_engine(fit_calibrator(method, field), detail=True)
    assert_matches_rows(engine, simulate_values(field, 300), field)


@pytest.mark.parametrize(
    ("engine_options", "expected_reasons"),
    [
        ({}, {"meets_threshold", "below_threshold"}),
        ({"threshold": None}, {"no_threshold"}),
        ({"is_suspended": True}, {"breached"}),
        ({"options": ["0", "1", "x"]}, {"meets_threshold", "below_threshold", "unknown_option"}),
    ],
)
def test_reason_indices_refer_to_reasons(engine_options, expected_reasons):
    engine = build_engine(fit_calibrator("temperature"), **engine_options)
    columns = engine.decide_matrix(simulate_matrix(200, 3))
    assert {columns.reasons[index] for index in columns.reason_indices} == expected_reasons
    assert_matches_rows(engine, simulate_matrix(200, 3))


def test_matrix_without_a_calibrator_is_deferred():
    assert_matches_rows(build_engine(None, None), np.eye(3, dtype=np.int64))


def test_decision_index_follows_sequence_rules():
    columns = build_engine(fit_calibrator("platt")).decide_matrix(simulate_matrix(5, 3))
    assert columns.build_decision(-1) == columns.build_decisions()[4]
    with pytest.raises(IndexError):
        columns.build_decision(5)


def assert_same_error(engine, matrix, field="probabilities"):
    with pytest.raises(CalibrantError) as expected:
        engine.decide_rows(build_rows(matrix, field))
    with pytest.raises(type(expected.value)) as actual:
        engine.decide_matrix(matrix)
    assert actual.value.args == expected.value.args
    return actual.value.faults[0]


@pytest.mark.parametrize(
    "invalid_row", [[np.nan, 0, 0], [np.inf, 0, 0], [-0.1, 0.5, 0], [0, 0, 0], [0.9, 0.9, 0]]
)
def test_error_in_a_later_chunk_names_its_row(invalid_row):
    matrix = simulate_matrix(MATRIX_CHUNK_ENTRIES // 3 + 10, 3)
    matrix[-2] = invalid_row
    fault = assert_same_error(build_engine(fit_calibrator("platt")), matrix)
    assert (fault.row, fault.field) == (len(matrix) - 2, "probabilities")


@pytest.mark.parametrize(
    ("fitted_field", "options", "matrix", "field"),
    [
        ("probabilities", ["a", "b", "c"], np.eye(2), "probabilities"),
        ("probabilities", None, np.empty((2, 0)), "probabilities"),
        ("probabilities", None, np.eye(1, limits.MAX_OPTIONS_PER_STEP + 1), "probabilities"),
        ("probabilities", None, np.array([0.5]), "score"),
        ("score", None, np.eye(2), "probabilities"),
        ("score", None, np.array([0.5, 1.5]), "score"),
    ],
)
def test_matrix_errors_equal_row_errors(fitted_field, options, matrix, field):
    engine = build_engine(fit_calibrator("platt", fitted_field), options=options)
    assert assert_same_error(engine, matrix, field).field == field


@pytest.mark.parametrize(
    ("matrix", "expected_message"),
    [
        (np.empty((0, 3)), r"got \(0, 3\)"),
        (np.ones((1, 1, 1)), r"got \(1, 1, 1\)"),
        (np.array([["0.5"]]), "real numbers"),
        (np.array([[0.5j]]), "real numbers"),
        (np.ma.masked_equal(np.eye(3), 0), "masked"),
    ],
)
def test_unsupported_array_is_rejected(matrix, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        build_engine(fit_calibrator("platt")).decide_matrix(matrix)


def test_peak_memory_is_below_the_size_of_the_matrix():
    engine = build_engine(fit_calibrator("auto", option_count=10))
    matrix = np.tile(simulate_matrix(1_000, 10), (200, 1))
    tracemalloc.start()
    try:
        engine.decide_matrix(matrix)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < matrix.nbytes


def test_probabilities_with_equal_logarithms_predict_the_first_option():
    matrix = np.array([[1e-200, 0, np.nextafter(1e-200, 1)], [0.1, 0.2, 0.7]])
    columns = build_engine(fit_calibrator("isotonic")).decide_matrix(matrix)
    assert columns.prediction_indices.tolist() == [0, 2]


@pytest.mark.parametrize("method", METHODS)
def test_score_above_one_by_rounding_error_is_calibrated_like_one(method):
    columns = build_engine(fit_calibrator(method, "score")).decide_matrix(np.array([1, 1.00005]))
    assert columns.confidence[1] == pytest.approx(columns.confidence[0], abs=1e-4)
