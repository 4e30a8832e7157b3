import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.metrics import log_loss as reference_log_loss

from calibrant.core.evaluation.metrics import (
    Ranking,
    ReliabilityDiagram,
    compute_brier_score,
    compute_ece,
    compute_log_loss,
)


def build_sample(*pairs):
    confidence, correct = np.array(pairs, dtype=float).T
    return confidence, correct.astype(bool), np.ones(len(pairs))


def compute_auroc(*sample):
    return Ranking.from_answers(*sample).estimate_auroc()[0]


@pytest.fixture(params=range(8))
def sample(request):
    rng = np.random.default_rng(request.param)
    confidence = rng.random(300).round(1 + request.param % 4)  # ties, zeros and ones
    return confidence, rng.random(300) < 0.1 + 0.8 * confidence, rng.integers(1, 5, 300) * 1.0


def test_weighted_metrics_match_scikit_learn(sample):
    confidence, correct, weight = sample
    assert compute_brier_score(*sample) == approx(
        brier_score_loss(correct, confidence, sample_weight=weight)
    )
    assert compute_auroc(*sample) == approx(
        roc_auc_score(correct, confidence, sample_weight=weight)
    )
    assert compute_log_loss(*sample) == approx(
        reference_log_loss(correct, confidence, sample_weight=weight)
    )


def test_integer_weight_equals_repetition_in_ece(sample):
    confidence, correct, weight = sample
    repeated_indices = np.arange(300).repeat(weight.astype(int))
    assert compute_ece(*sample) == approx(
        compute_ece(
            confidence[repeated_indices], correct[repeated_indices], np.ones(len(repeated_indices))
        )
    )


def test_confidence_of_one_is_in_the_last_bin():
    assert compute_ece(*build_sample((0.92, 1), (1.0, 0)), bin_count=10) == approx(0.46)


def test_confidence_of_zero_is_in_the_first_bin():
    assert compute_ece(*build_sample((0.0, 0))) == 0


def test_empty_bins_do_not_affect_ece():
    assert compute_ece(*build_sample(*[(0.9, 1)] * 6, *[(0.9, 0)] * 4)) == approx(0.3)


def test_bins_are_closed_on_the_left():
    edges = build_sample(*[(float(f"0.{hundredths:02}"), 1) for hundredths in range(100)])
    assert ReliabilityDiagram.from_answers(*edges, bin_count=100).bins.count.tolist() == [1] * 100


@pytest.mark.parametrize("outcome", [0, 1])
def test_auroc_is_undefined_for_a_single_outcome(outcome):
    assert compute_auroc(*build_sample((0.3, outcome), (0.8, outcome))) is None


def test_ranking_groups_ties():
    ranking = Ranking.from_answers(*build_sample((0.9, 1), (0.9, 0), (0.9, 1), (0.5, 1), (0.1, 0)))
    assert ranking.confidence.tolist() == [0.9, 0.5, 0.1]
    assert ranking.largest_tie == 0.6


@pytest.mark.parametrize(
    ("sample_size", "beta_shape", "weight_sigma"),
    [(5, 2, 0), (100, 8, 0), (770, 8, 0), (250, 3000, 0), (770, 3, 0.5)],
)
def test_ece_if_calibrated_matches_simulation(sample_size, beta_shape, weight_sigma):
    rng = np.random.default_rng(0)
    confidence, weight = (
        rng.beta(beta_shape, 1, sample_size),
        rng.lognormal(0, weight_sigma, sample_size),
    )
    outcomes = rng.random((1500, sample_size)) < confidence
    simulated = np.mean([compute_ece(confidence, correct, weight) for correct in outcomes])
    computed = ReliabilityDiagram.from_answers(confidence, outcomes[0], weight).ece_if_calibrated
    assert computed == approx(simulated, rel=0.15 if beta_shape > 100 else 0.05)
