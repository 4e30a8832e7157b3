import numpy as np
import pytest

from calibrant.core.monitoring.guarantees import Guarantee, list_guarantees, resolve_guarantee
from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import Group
from calibrant.core.risk_control.target import RiskTarget
from tests.support.policies import build_evidence, build_outcomes

GROUPS = (Group("german", segments=("de",), target_accuracy=0.95), Group("flags", options=("1",)))


def build_detector_evidence(**settings):
    rng = np.random.default_rng(0)
    outcomes = build_outcomes(
        np.where(rng.random(500) < 0.05, "1", "0"),
        rng.random(500),
        np.ones(500),
        segments=rng.choice(["de", "en"], 500),
    )
    return build_evidence(outcomes, OptionPair("1", "0"), **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_recall": 0},
        {"min_recall": 0, "groups": GROUPS},
        {"min_recall": 0.8, "min_precision": 0.7, "groups": GROUPS},
        {"objective": "overall_accuracy", "fallback_accuracy": 0.99, "groups": GROUPS},
    ],
)
def test_settings_resolve_each_guarantee_to_the_target_of_its_threshold(settings):
    evidence = build_detector_evidence(**settings)
    guarantees = list(list_guarantees(evidence.find_threshold(RiskTarget(0.9, 0.9))))
    outdated = [guarantee._replace(target=0.123) for guarantee in guarantees]
    assert [resolve_guarantee(g, evidence.settings, 0.9) for g in outdated] == guarantees


@pytest.mark.parametrize(
    "guarantee",
    [
        Guarantee("accuracy", 0.9, "removed"),
        Guarantee("overall_accuracy", 0.9),
        Guarantee("recall", 0.95, None, "1"),
    ],
)
def test_withdrawn_guarantee_has_no_target(guarantee):
    assert resolve_guarantee(guarantee, build_detector_evidence().settings, 0.9) is None
