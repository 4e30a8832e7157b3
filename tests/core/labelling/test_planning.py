import numpy as np
import pytest

from calibrant.core.labelling.inclusion import find_inclusion
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.labelling.pool import UNDECIDABLE, PoolOrder, grade_outcomes
from calibrant.core.labelling.rounds import Round
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.risk_control.sequential.progress import Progress
from calibrant.core.risk_control.sequential.stream import CORRECT, INCORRECT, NO_TRIAL, UNLABELLED
from calibrant.core.risk_control.target import RiskTarget
from tests.support.answers import build_answers

POOL_SIZE = 3000


def arrange_pool(confidences):
    answers = build_answers([{"confidence": value} for value in confidences], labelled=False)
    order = PoolOrder.from_answers(answers)
    return order, Round.from_ranking(answers, order, None)


@pytest.fixture(scope="module")
def pool():
    """(order, first round, confidences)"""
    confidences = 1 - 0.5 * np.random.default_rng(0).random(POOL_SIZE) ** 3
    return *arrange_pool(confidences.tolist()), confidences


def plan_queue(order, round_, outcomes, accuracy):
    stream = round_.build_stream(order, outcomes, 0)
    progress = PolicyProgress.from_stream(stream, RiskTarget(accuracy, 0.9), PolicySettings())
    return QueuePlan.from_progress(order, [round_], outcomes, [progress])


def label_on_request(order, round_, correct, accuracy, budget):
    outcomes = np.full(len(correct), UNLABELLED)
    while True:
        plan = plan_queue(order, round_, outcomes, accuracy)
        if (outcomes >= 0).sum() >= budget or not (positions := plan.select_positions(20)):
            return plan
        outcomes[positions] = correct[positions]


def test_design_labels_are_not_trials(pool):
    order, round_, _ = pool
    outcomes = np.where(order.is_design, CORRECT, UNLABELLED)
    plan = plan_queue(order, round_, outcomes, 0.8)
    assert plan.best.coverage == 0
    assert not order.is_design[plan.select_positions(100)].any()


def test_copy_repeats_an_error_but_not_a_success():
    order, _ = arrange_pool(np.random.default_rng(0).random(50).tolist() * 2)
    outcomes = np.resize([CORRECT, INCORRECT], 100)
    assert order.resolve_copies(outcomes)[50:].tolist() == [NO_TRIAL, INCORRECT] * 25
    assert np.array_equal(order.is_design[:50], order.is_design[50:])


def test_undecidable_is_incorrect_for_either_prediction():
    outcomes = np.array([CORRECT, INCORRECT, UNDECIDABLE, UNLABELLED])
    assert grade_outcomes(outcomes).tolist() == [CORRECT, INCORRECT, INCORRECT, UNLABELLED]
    assert grade_outcomes(outcomes, True).tolist() == [INCORRECT, CORRECT, INCORRECT, UNLABELLED]


@pytest.mark.parametrize("confidences", [[0.9], [0.9, 0.8], [1.0] * 200, [0.0] * 200])
@pytest.mark.parametrize("is_correct", [False, True])
def test_queue_ends_on_degenerate_pools(confidences, is_correct):
    correct = np.full(len(confidences), is_correct)
    plan = label_on_request(*arrange_pool(confidences), correct, 0.9, budget=1000)
    assert plan.stop_reason or plan.is_round_due
    assert plan.best.coverage == (is_correct and len(confidences) == 200)


def test_first_round_that_stalls_at_the_target_is_postponed_for_training(pool):
    order, round_, _ = pool
    stream = round_.build_stream(order, np.full(POOL_SIZE, UNLABELLED), 0)
    start = Progress.from_stream(stream, RiskTarget(0.8, 0.9)).start
    correct = np.ones(POOL_SIZE, bool)
    correct[stream.find_trials(start)[::5]] = False
    plan = label_on_request(order, round_, correct, 0.8, budget=300)
    assert plan.progress[0].find_stop_reason() is None
    assert plan.is_round_due


def test_weighted_labels_estimate_the_accuracy_of_the_whole_pool(pool):
    order, round_, confidences = pool
    rng, weighted, unweighted = np.random.default_rng(1), [], []
    for _ in range(15):
        correct = rng.random(POOL_SIZE) < confidences
        outcomes = label_on_request(order, round_, correct, 0.95, budget=440).outcomes
        inclusion = find_inclusion(order, round_.bins, outcomes, len(round_.cuts))
        if inclusion.is_covered.all():
            weights = inclusion.weights
            weighted.append(np.average(correct[inclusion.positions], weights=weights))
            unweighted.append(correct[inclusion.positions].mean())
    assert len(weighted) >= 10
    assert np.mean(weighted) == pytest.approx(confidences.mean(), abs=0.025)
    assert np.mean(unweighted) > confidences.mean() + 0.05


def test_complaints_are_not_sampled_labels(pool):
    order, round_, confidences = pool
    is_error = np.random.default_rng(2).random(POOL_SIZE) > confidences
    outcomes = np.where(is_error, INCORRECT, UNLABELLED)
    assert not len(find_inclusion(order, round_.bins, outcomes, len(round_.cuts)).positions)
