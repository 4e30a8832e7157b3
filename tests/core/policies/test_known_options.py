import pytest

from calibrant.core.policies.known_options import KnownOptions
from tests.support.answers import build_answers


def find_unknown_predictions(rows, fitted_options, dataset_options):
    answers = build_answers(rows, labelled=False)
    known_options = KnownOptions.from_options(answers.shape, fitted_options, dataset_options)
    is_unknown = known_options.find_unknown_predictions(answers)
    return [False] * len(rows) if is_unknown is None else is_unknown.tolist()


def build_two_step_row(group, intent):
    return {
        "steps": [
            {"name": "group", "probabilities": {group: 0.9}},
            {"name": "intent", "probabilities": {intent: 0.9}},
        ]
    }


@pytest.mark.parametrize(
    ("fitted_options", "dataset_options", "expected"),
    [
        pytest.param(None, None, [False, False, False], id="unrestricted"),
        pytest.param(None, [], [False, False, False], id="empty dataset options"),
        pytest.param(["a", "b"], None, [False, False, True], id="fitted options"),
        pytest.param(None, ["b", "c"], [True, False, False], id="dataset options"),
        pytest.param(["a", "b"], ["b", "c"], [True, False, True], id="intersection"),
    ],
)
def test_prediction_must_be_in_every_option_list(fitted_options, dataset_options, expected):
    rows = [{"probabilities": {option: 0.9}} for option in "abc"]
    assert find_unknown_predictions(rows, [fitted_options], dataset_options) == expected


def test_unknown_option_is_allowed_if_it_is_not_the_prediction():
    rows = [{"probabilities": {"a": 0.9, "new": 0.1}}, {"probabilities": {"a": 0.1, "new": 0.9}}]
    assert find_unknown_predictions(rows, [["a"]], None) == [False, True]


def test_dataset_options_restrict_only_the_last_step():
    rows = [build_two_step_row("cards", "lost"), build_two_step_row("cards", "new")]
    assert find_unknown_predictions(rows, [None, None], ["lost"]) == [False, True]


def test_fitted_options_restrict_an_earlier_step():
    rows = [build_two_step_row("cards", "lost"), build_two_step_row("loans", "lost")]
    assert find_unknown_predictions(rows, [["cards"], None], ["lost"]) == [False, True]


@pytest.mark.parametrize("row", [{"confidence": 0.9}, {"score": 0.9}, {"margin": -2}])
def test_dataset_options_do_not_restrict_an_answer_without_option_names(row):
    assert find_unknown_predictions([row], [None], ["a", "b"]) == [False]
