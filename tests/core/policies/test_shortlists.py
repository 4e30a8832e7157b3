import numpy as np
import pytest

from calibrant.core.answers import CalibratedAnswers
from calibrant.core.evaluation.label_scores import UNLISTED_SCORE, compute_label_scores
from calibrant.core.policies.shortlists import calibrate_shortlist, list_candidates
from calibrant.core.policies.threshold import Shortlist
from calibrant.inputs import encode_json
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer


def parse_rows(rows):
    answers = parse_answers(decode_json(encode_json(rows), list[Answer]), labelled=True)
    return answers, CalibratedAnswers(answers.confidence, answers.steps[-1].predicted)


def test_cut_is_the_split_conformal_quantile():
    scores = np.random.default_rng(0).permutation(99) / 100
    assert calibrate_shortlist(scores, 0.95).min_probability == 0.04  # 95 scores are at or above


@pytest.mark.parametrize(
    ("scores", "status"),
    [
        (np.full(10, 0.5), "too_few_answers"),
        (np.empty(0), "too_few_answers"),
        (None, "too_few_answers"),
        (np.repeat([0.5, UNLISTED_SCORE], [90, 10]), "out_of_reach"),
    ],
)
def test_uncalibrated_shortlist_holds_every_option(scores, status):
    shortlist = calibrate_shortlist(scores, 0.95)
    assert (shortlist.status, shortlist.min_probability) == (status, 0)


def test_candidates_are_likeliest_first_and_always_hold_the_prediction():
    distributions = [{"a": 0.36, "b": 0.04, "c": 0.6}, {"a": 0.33, "b": 0.34, "c": 0.33}, {"a": 1}]
    answers, calibrated = parse_rows([{"probabilities": p, "label": "a"} for p in distributions])
    shortlist, is_deferred = Shortlist(0.9, "ok", "", 0.35), np.array([True, True, False])
    assert list_candidates(shortlist, answers, calibrated, is_deferred) == [["c", "a"], ["b"], None]


def test_label_after_an_incorrect_step_is_unlisted():
    def build_row(first_label):
        first = {"name": "area", "probabilities": {"x": 0.8, "y": 0.2}, "label": first_label}
        second = {"name": "intent", "probabilities": {"a": 0.75, "b": 0.25}, "label": "b"}
        return {"steps": [first, second]}

    scores = compute_label_scores(*parse_rows([build_row("x"), build_row("y")]))
    assert scores.tolist() == pytest.approx([0.8 * 0.25, UNLISTED_SCORE])
