import numpy as np
import pytest

from calibrant.core.answers import NO_SEGMENT, Predictions, Segments
from calibrant.core.policies.groups import NO_RULE, Router
from calibrant.core.policies.metrics import is_policy_contradicted, judge_outcomes
from calibrant.core.policies.settings import Group
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from tests.support.policies import build_evidence, build_outcomes

TARGET = RiskTarget(0.9, 0.9)
GERMAN = Group("german", segments=("de",))


def simulate_outcomes(row_count=6_000, seed=0):
    """German answers have five times the error rate of English ones at each confidence."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.7, 1, row_count)
    segments = rng.choice(["en", "de"], row_count, p=[0.8, 0.2])
    error_rate = (1 - confidence) * np.where(segments == "de", 2, 0.4)
    predictions = rng.choice(["a", "b", "c"], row_count)
    return predictions, confidence, rng.random(row_count) > error_rate, segments


def test_router_matches_a_loop_over_answers():
    rng = np.random.default_rng(0)
    groups = [Group("x", ("a",), ("de",)), Group("y", ("a", "b")), Group("z", None, ("de", "fr"))]
    options, segments = ["c", "b", "a"], ["fr", "de", "en"]
    option_indices, segment_indices = rng.integers(0, 3, 200), rng.integers(NO_SEGMENT, 3, 200)
    expected = []
    for i, j in zip(option_indices, segment_indices, strict=True):
        option, segment = options[i], None if j == NO_SEGMENT else segments[j]
        matches = [option == "a" and segment == "de", option != "c", segment in ("de", "fr")]
        expected.append(matches.index(True) if any(matches) else NO_RULE)
    predictions = Predictions(options, option_indices, Segments(segments, segment_indices))
    assert Router(groups).assign_rules(predictions).tolist() == expected


def test_each_threshold_equals_that_of_the_group_alone():
    columns = simulate_outcomes()
    threshold = build_evidence(build_outcomes(*columns), groups=(GERMAN,)).find_threshold(TARGET)
    for rule, segment in zip(threshold.rules, ["de", "en"], strict=True):
        subset = build_outcomes(*(column[columns[3] == segment] for column in columns))
        expected = find_threshold(subset.compute_threshold_statistics(), TARGET)
        assert (rule.threshold, rule.coverage) == (expected.threshold, expected.coverage)
    assert threshold.assurance_scope == "per_group"


def test_totals_equal_the_metrics_of_the_decisions():
    outcomes = build_outcomes(*simulate_outcomes())
    evidence = build_evidence(outcomes, groups=(GERMAN,), never_act=("c",))
    threshold = evidence.find_threshold(TARGET)
    acting, _ = evidence.measure_threshold(threshold, outcomes)
    assert 0.3 < acting.coverage < 0.67
    assert (threshold.coverage, threshold.accuracy) == pytest.approx(
        (acting.coverage, acting.accuracy)
    )
    assert {row.option: row.acted > 0 for row in acting.options} == {
        "a": True,
        "b": True,
        "c": False,
    }
    assert evidence.build_plan(TARGET).coverage == pytest.approx(acting.coverage)


def test_group_with_too_few_labels_defers_alone():
    groups = (Group("risky", ("a",), target_accuracy=0.9999), Group("french", segments=("fr",)))
    evidence = build_evidence(build_outcomes(*simulate_outcomes()), groups=groups)
    risky, french, rest = (threshold := evidence.find_threshold(TARGET)).rules
    assert (threshold.status, rest.status) == ("ok", "ok")
    assert risky.threshold is french.threshold is None
    assert (french.answers, french.status) == (0, "too_few_answers")
    assert french.answers_needed > 0
    assert "group 'risky'" in threshold.message


def test_joint_assurance_divides_delta_among_the_groups():
    outcomes = build_outcomes(*simulate_outcomes())
    joint = build_evidence(outcomes, groups=(GERMAN,), joint_assurance=True).find_threshold(TARGET)
    stricter = build_evidence(outcomes, groups=(GERMAN,)).find_threshold(RiskTarget(0.9, 0.95))
    assert joint.rules == stricter.rules
    assert (joint.assurance, joint.assurance_scope) == (0.9, "joint")


def test_segment_groups_defer_everything_if_the_labels_have_no_segments():
    evidence = build_evidence(build_outcomes(*simulate_outcomes()[:3]), groups=(GERMAN,))
    threshold = evidence.find_threshold(TARGET)
    assert threshold.threshold is None
    assert "segment_field" in threshold.message
    assert evidence.build_plan(TARGET).coverage == 0


@pytest.mark.parametrize(("groups", "expected"), [((), ["segment_below_target"]), ((GERMAN,), [])])
def test_weak_segment_gets_a_warning_unless_it_has_a_group(groups, expected):
    outcomes = build_outcomes(*simulate_outcomes())
    evidence = build_evidence(outcomes, groups=groups)
    _, warnings = evidence.measure_threshold(evidence.find_threshold(TARGET), outcomes)
    assert [warning.code for warning in warnings] == expected


def test_many_options_at_the_target_rarely_get_a_warning():
    rng, warning_count = np.random.default_rng(0), 0
    for _ in range(40):
        options = rng.integers(0, 50, 3_000).astype(str)
        outcomes = build_outcomes(options, np.ones(3_000), rng.random(3_000) < 0.91)
        evidence = build_evidence(outcomes)
        threshold = evidence.find_threshold(RiskTarget(0.9, 0))
        warning_count += len(evidence.measure_threshold(threshold, outcomes)[1])
    assert warning_count <= 3


@pytest.mark.parametrize("is_worse", [False, True])
def test_new_labels_can_contradict_one_group(is_worse):
    evidence = build_evidence(build_outcomes(*simulate_outcomes()), groups=(GERMAN,))
    threshold = evidence.find_threshold(TARGET)
    predictions, confidence, correct, segments = simulate_outcomes(seed=1)
    correct[np.flatnonzero(segments == "de")[::4]] &= not is_worse
    outcomes = build_outcomes(predictions, confidence, correct, segments)
    verdicts = judge_outcomes(threshold, outcomes, evidence.settings)
    assert correct[verdicts.is_action].mean() > TARGET.accuracy
    assert is_policy_contradicted(threshold, outcomes, verdicts, confidence > 0) == is_worse
