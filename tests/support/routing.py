"""Answers with a segment and a feature, and settings that use most policies."""

import numpy as np

from tests.support.http import simulate_two_option_answers

POLICY_SETTINGS = {
    "target_accuracy": 0.9,
    "segment_field": "language",
    "feature_fields": ["agrees"],
    "groups": {"german": {"segments": ["de"], "target_accuracy": 0.85}},
    "min_recall": 0.9,
    "positive_option": "a",
    "shortlist_coverage": 0.8,
}


def simulate_routing_answers(count, seed=0):
    rng, answers = np.random.default_rng(seed), simulate_two_option_answers(count, seed)
    for answer in answers:
        is_correct = answer["probabilities"][answer["label"]] > 0.5
        answer["language"] = "de" if rng.random() < 0.4 else "en"
        answer["agrees"] = bool(rng.random() < (0.9 if is_correct else 0.2))
    return answers
