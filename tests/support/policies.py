import numpy as np

from calibrant.core.answers import Segments
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.policies.policy import Policy
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control.threshold_statistics import Trials


def build_policy(threshold):
    return Policy(Threshold(0.98, 0.9, "ok", "", threshold))


def build_outcomes(predictions, confidence, correct, segments=None, label_scores=None):
    """Return equally weighted outcomes, all of them trials."""
    names, option = np.unique(predictions, return_inverse=True)
    if segments is not None:
        segment_names, segment_indices = np.unique(segments, return_inverse=True)
        segments = Segments(segment_names.tolist(), segment_indices)
    is_trial = np.ones(len(option), bool)
    return OptionOutcomes(
        names.tolist(),
        option,
        np.asarray(confidence, float),
        np.asarray(correct, bool),
        np.ones(len(option)),
        Trials(is_trial, ~is_trial, np.empty(0)),
        label_scores,
        segments,
    )


def build_evidence(outcomes, pair=None, **settings):
    """Return the evidence of a single look, which spends the whole of delta."""
    statistics = outcomes.compute_threshold_statistics()
    return PolicyEvidence.from_outcomes(statistics, outcomes, pair, PolicySettings(**settings))
