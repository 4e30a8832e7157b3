import numpy as np
import pandas as pd
import pytest

from calibrant.parsing.ground_truth import GroundTruth, decode_ground_truth
from calibrant.parsing.settings import ParsingSettings
from calibrant.runtime.labelling.grading import LabelledAnswer, grade_pool_answers
from tests.parsing.helpers import JSON_LINES

GENERATOR = np.random.default_rng(16)
SCORES = GENERATOR.beta(0.4, 0.4, 300).round(4)
LABELS = (GENERATOR.random(300) < SCORES).astype(int)
PREDICTIONS = (SCORES > 0.5).astype(int)
CONFIDENCES = np.maximum(SCORES, 1 - SCORES)
NAMES = np.array(["kept", "lost"])


def build_table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def test_probability_of_a_named_option_requires_positive_option(file_reader):
    expected = file_reader.read_rows(build_table(label=LABELS, pred=PREDICTIONS, prob=SCORES))
    table = build_table(label=NAMES[LABELS], pred=NAMES[PREDICTIONS], prob=SCORES)
    assert file_reader.capture_error(table).parameters == ("positive_option", "confidence_column")
    rows = file_reader.read_rows(table, positive_option="lost")
    assert [(row["score"], int(row["label"])) for row in rows] == [
        (row["score"], int(row["label"])) for row in expected
    ]
    assert "confidence" in file_reader.read_rows(table, confidence_column="prob")[0]


def test_confidence_column_may_have_a_few_low_values(file_reader):
    columns = {"label": NAMES[LABELS], "pred": NAMES[PREDICTIONS]}
    stated = np.where(CONFIDENCES < 0.55, 0.4, CONFIDENCES)
    assert len(file_reader.read_rows(build_table(**columns, confidence=stated))) == 300
    error = file_reader.capture_error(build_table(**columns, confidence=SCORES))
    assert "score_column" in error.parameters


def test_label_that_equals_the_prediction_requires_label_column(file_reader):
    table = build_table(fraud=LABELS, Label=PREDICTIONS, Score=SCORES)
    error = file_reader.capture_error(table)
    assert error.parameters == ("label_column",)
    assert "'fraud'" in error.detail
    rows = file_reader.read_rows(table, label_column="fraud")
    assert [int(row["label"]) for row in rows] == LABELS.tolist()
    assert len(file_reader.read_rows(table, label_column="Label")) == 300
    assert len(file_reader.read_rows(build_table(Label=PREDICTIONS, Score=SCORES))) == 300


def test_confidence_that_is_declared_as_a_score_is_rejected(file_reader):
    table = build_table(label=LABELS, pred=PREDICTIONS, p=CONFIDENCES)
    error = file_reader.capture_error(table, score_column="p")
    assert "contradicts the prediction" in error.detail
    assert len(file_reader.read_rows(table, confidence_column="p")) == 300


@pytest.mark.parametrize("threshold", [0.2, 0.9])
def test_prediction_may_use_any_threshold(file_reader, threshold):
    table = build_table(label=LABELS, pred=threshold < SCORES, p=SCORES)
    assert len(file_reader.read_rows(table, score_column="p")) == 300


def test_reversed_score_is_rejected_with_its_cause(file_reader):
    frame = pd.DataFrame({"label": LABELS, "score": 1 - SCORES}).sort_values("label")
    table, lines = frame.to_csv(index=False), frame.to_json(orient="records", lines=True)
    for error in (file_reader.capture_error(table), file_reader.capture_error(lines, JSON_LINES)):
        assert "probability of the other option" in error.detail
    named_table = build_table(label=NAMES[LABELS], score=1 - SCORES)
    error = file_reader.capture_error(named_table, positive_option="lost")
    assert error.parameters == ("positive_option",)
    assert len(file_reader.read_rows(named_table, positive_option="kept")) == 300


@pytest.mark.parametrize(
    ("columns", "expected_phrase"),
    [
        ({"conf": 1 - CONFIDENCES, "correct": LABELS == PREDICTIONS}, "uncertainty"),
        ({"label": LABELS, "p0": SCORES, "p1": 1 - SCORES}, "another order"),
        ({"label": LABELS, "pred": NAMES[PREDICTIONS], "conf": CONFIDENCES}, "No label"),
        ({"correct": LABELS, "a_conf": CONFIDENCES, "b_conf": CONFIDENCES}, "be the confidence"),
    ],
)
def test_contradictory_table_is_rejected_with_its_cause(file_reader, columns, expected_phrase):
    assert expected_phrase in file_reader.capture_error(build_table(**columns)).detail


def test_uninformative_score_is_accepted(file_reader):
    assert len(file_reader.read_rows(build_table(label=LABELS, score=SCORES[::-1]))) == 300


def build_json_lines(**columns):
    return pd.DataFrame(columns).to_json(orient="records", lines=True)


@pytest.mark.parametrize(
    ("columns", "parameters"),
    [
        ({"label": PREDICTIONS, "score": SCORES, "fraud": LABELS}, {"label_column": "fraud"}),
        ({"label": NAMES[LABELS], "score": SCORES}, {"positive_option": "lost"}),
        ({"label": LABELS + 1, "score": SCORES}, {"positive_option": "2"}),
        (
            {"label": NAMES[LABELS], "prediction": NAMES[PREDICTIONS], "confidence": SCORES},
            {"positive_option": "lost", "score_column": "confidence"},
        ),
    ],
)
def test_json_and_csv_require_the_same_parameters(file_reader, columns, parameters):
    for file in ((build_table(**columns),), (build_json_lines(**columns), JSON_LINES)):
        assert parameters.keys() <= set(file_reader.capture_error(*file).parameters)
        rows = file_reader.read_rows(*file, **parameters)
        assert [int(row["label"]) for row in rows] == LABELS.tolist()


def test_prediction_named_label_beside_its_confidence_requires_label_column(file_reader):
    three_names = np.array(["ash", "elm", "oak"])[np.arange(300) % 3]
    for truth, predictions in ((LABELS, PREDICTIONS), (np.sort(three_names), three_names)):
        table = build_table(tree=truth, Label=predictions, Score=CONFIDENCES)
        assert file_reader.capture_error(table).parameters == ("label_column",)


def test_perfect_classifier_may_have_an_unrelated_binary_column(file_reader):
    table = build_table(label=np.sort(PREDICTIONS), score=np.sort(SCORES), lang=["de", "en"] * 150)
    assert len(file_reader.read_rows(table)) == 300


def test_small_sample_of_many_options_may_have_a_low_confidence(file_reader):
    rows = file_reader.read_rows("pred,label,prob\na,a,0.45\na,b,0.6\nb,b,0.9")
    assert rows[0]["confidence"] == 0.45


def test_labels_numbered_from_one_require_options(file_reader):
    generator = np.random.default_rng(0)
    probabilities = generator.dirichlet([0.2] * 5, 200)
    labels = generator.multinomial(1, probabilities).argmax(axis=1) + 1
    lines = build_json_lines(label=labels, probabilities=probabilities.tolist())
    assert "numbering" in file_reader.capture_error(lines, JSON_LINES).detail
    assert len(file_reader.read_rows(lines, JSON_LINES, options=list("12345"))) == 200
    random_labels = generator.integers(5, size=200)
    lines = build_json_lines(label=random_labels, probabilities=probabilities.tolist())
    assert len(file_reader.read_rows(lines, JSON_LINES)) == 200


@pytest.mark.parametrize(("label", "expected"), [(1, False), ("2", True)])
def test_label_of_classes_one_and_two_keeps_its_grade_when_regraded(label, expected):
    truth, parsing = GroundTruth(label=label), ParsingSettings(positive_option="2")
    for _ in range(2):
        (grade,) = grade_pool_answers([LabelledAnswer('{"score": 0.9}', truth, 0)], parsing)
        assert grade.outcome == expected
        truth = decode_ground_truth(grade.label)
