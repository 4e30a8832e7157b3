"""Dividing labels among a policy's tests. It affects the labels needed, but not validity.

A test reads its own trials in the stream's order, whichever test asked for their labels.
"""

import numpy as np

from calibrant.core.arrays import IntArray
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.policies.streams.rule_progress import SubsetTest
from calibrant.core.risk_control.sequential import forecast, progress


def allocate_labels(policy: PolicyProgress, label_count: int) -> dict[SubsetTest, int]:
    """Return the labels for each open test, in descending order of coverage gained per label.

    Each gets what its next step is expected to take, and the first gets the remainder.
    """
    tests = policy.open_tests
    if len(tests) <= 1:
        return dict.fromkeys(tests, label_count)
    steps = {test: _estimate_step(policy, test) for test in tests}
    tests.sort(key=lambda test: (-steps[test][0] / steps[test][1], -test.design_share))
    allocation = {}
    for test in tests:
        cost = steps[test][1]
        allocation[test] = int(min(cost, label_count)) if np.isfinite(cost) else 0
        label_count -= allocation[test]
    allocation[tests[0]] += label_count
    return {test: count for test, count in allocation.items() if count}


def find_next_test(policy: PolicyProgress) -> SubsetTest:
    """Return the test that gets the next label. `policy` must have an open test."""
    return next(iter(allocate_labels(policy, 1)))


def select_positions(policy: PolicyProgress, limit: int) -> list[int]:
    """Return up to `limit` unlabelled positions of the whole stream, most urgent first."""
    selections = [
        test.positions[test.progress.select_positions(count)].tolist()
        for test, count in allocate_labels(policy, limit).items()
    ]
    return list(dict.fromkeys(position for positions in selections for position in positions))


def forecast_coverage(policy: PolicyProgress, label_count: int) -> float:
    """Return the expected coverage after `label_count` more labels. Recall is not forecast."""
    coverage, size = policy.coverage, len(policy.stream.bins)
    for test, count in allocate_labels(policy, label_count).items():
        if test is policy.recall:
            continue
        gain = forecast.forecast_coverage(test.progress, count) - test.progress.coverage
        max_gain = sum(
            rule.action_counts[: rule.recall.progress.next_candidate if rule.recall else None].max(
                initial=0
            )
            - rule.action_count
            for rule in policy.rules
            if rule.test is test
        )
        coverage += min(gain * len(test.positions), max_gain) / size
    return float(coverage)


def predict_coverage(policy: PolicyProgress, error_ratio: float) -> float:
    """Return the coverage at which a model expects `error_ratio` times each allowed error rate."""
    tests = [test for test in policy.tests if test is not policy.recall]
    return sum(
        test.design_share
        * progress.predict_coverage(
            test.progress.stream, error_ratio * (1 - test.progress.target.accuracy)
        )
        for test in tests
    )


def list_coverage_steps(policy: PolicyProgress, label_counts: IntArray) -> list[tuple[int, float]]:
    """Return (labels so far, coverage) after each pass. `label_counts` is by position."""
    times_by_test = {test: test.compute_pass_times(label_counts) for test in policy.tests}
    times, gains = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for rule in policy.rules:
        candidates = np.array(rule.passed_candidates, np.int64)
        tests = filter(None, [rule.test, rule.recall])
        times.append(
            np.max([times_by_test[t][candidates - t.progress.start] for t in tests], axis=0)
        )
        gains.append(np.diff(rule.action_counts[candidates], prepend=0))
    order = np.concatenate(times).argsort(kind="stable")
    coverage = np.concatenate(gains)[order].cumsum() / len(policy.stream.bins)
    return list(zip(np.concatenate(times)[order].tolist(), coverage.tolist(), strict=True))


def _estimate_step(policy: PolicyProgress, test: SubsetTest) -> tuple[int, float]:
    """Return the actions that `test` would add at its look-ahead candidate, and their labels."""
    candidate = test.progress.find_look_ahead_candidate()
    gain = sum(
        int(rule.action_counts[candidate]) - rule.action_count
        for rule in policy.rules
        if rule.limiting_test is test
    )
    return gain, test.progress.estimate_label_count(candidate) * test.labels_per_trial
