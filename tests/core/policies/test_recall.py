import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.metrics import precision_score, recall_score

from calibrant.core.policies.metrics import judge_outcomes
from calibrant.core.policies.rules import OptionPair
from calibrant.core.risk_control.target import RiskTarget
from tests.support.policies import build_evidence, build_outcomes

PAIR, TARGET = OptionPair("fraud", "ok"), RiskTarget(0.98, 0.9)


def simulate_detector(row_count=3_000, prevalence=0.02, seed=0):
    """Return calibrated outcomes, and a mask of the true positives."""
    rng = np.random.default_rng(seed)
    is_positive = rng.random(row_count) < prevalence
    margin = rng.normal(np.where(is_positive, 1.25, -1.25))
    score = expit(2.5 * margin + np.log(prevalence / (1 - prevalence)))
    predictions = np.where(score > 0.5, *PAIR)
    outcomes = build_outcomes(
        predictions, np.maximum(score, 1 - score), (score > 0.5) == is_positive
    )
    return outcomes, is_positive


@pytest.mark.parametrize("seed", range(5))
def test_default_clears_the_most_positives_that_a_binomial_test_allows(seed):
    outcomes, is_positive = simulate_detector(seed=seed)
    evidence = build_evidence(outcomes, PAIR)
    threshold = evidence.find_threshold(TARGET)
    positive_count = is_positive.sum()
    allowed_count = (binom.cdf(np.arange(positive_count), positive_count, 0.1) <= 0.1).sum() - 1
    confusion = evidence.measure_threshold(threshold, outcomes)[0].confusion
    assert confusion.positives.cleared - allowed_count in (0, 1)  # The test is randomised.
    assert (threshold.recall.min_recall, threshold.recall.is_default) == (0.9, True)


@pytest.mark.parametrize(("prevalence", "min_recall"), [(0.2, None), (0.02, 0)])
def test_common_option_or_zero_has_no_minimum_recall(prevalence, min_recall):
    outcomes, _ = simulate_detector(prevalence=prevalence)
    threshold = build_evidence(outcomes, PAIR, min_recall=min_recall).find_threshold(TARGET)
    assert (threshold.status, threshold.recall, threshold.rules) == ("ok", None, ())


def test_default_protects_the_rarer_option_even_if_it_is_the_negative_one():
    outcomes, _ = simulate_detector()
    evidence = build_evidence(outcomes, OptionPair("ok", "fraud"))
    assert evidence.find_threshold(TARGET).recall.positive_option == "fraud"


@pytest.mark.parametrize("prevalence", [1e-9, 0.02])
@pytest.mark.parametrize("objective", ["accuracy", "overall_accuracy"])
def test_too_few_positives_clear_nothing(prevalence, objective):
    outcomes, _ = simulate_detector(500, prevalence)
    evidence = build_evidence(outcomes, PAIR, objective=objective)
    threshold = evidence.find_threshold(TARGET)
    confusion = evidence.measure_threshold(threshold, outcomes)[0].confusion
    assert confusion.negatives.cleared == confusion.positives.cleared == 0
    assert "too few positives" in threshold.message
    assert threshold.recall.answers_needed > 500


def test_min_precision_is_the_target_of_positive_actions_only():
    outcomes, is_positive = simulate_detector(prevalence=0.3)
    evidence = build_evidence(outcomes, PAIR, min_precision=0.9, min_recall=0.97)
    threshold = evidence.find_threshold(TARGET)
    assert [(r.options, r.target_accuracy) for r in threshold.rules] == [
        (("fraud",), 0.9),
        (("ok",), 0.98),
    ]
    is_action = judge_outcomes(threshold, outcomes, evidence.settings).is_action
    predicts_positive = outcomes.predictions.find_rows(["fraud"])
    confusion = evidence.measure_threshold(threshold, outcomes)[0].confusion
    precision = precision_score(is_positive, is_action & predicts_positive)
    recall = recall_score(is_positive, ~is_action | predicts_positive)
    assert (confusion.precision, confusion.recall) == pytest.approx((precision, recall))
    assert 0.9 < precision < 0.95 and recall > 0.97
    assert confusion.majority_accuracy == pytest.approx(1 - is_positive.mean())


def test_plan_forecasts_coverage_once_there_are_enough_positives():
    plan = build_evidence(simulate_detector(600)[0], PAIR).build_plan(TARGET)
    assert plan.coverage == 0 < plan.forecasts[-1].coverage
