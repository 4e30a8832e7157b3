"""Seeded simulations of change detection, nonresponse and drift, for docs/monitoring.md."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.support.datasets import read_answers, read_dataset
from benchmarks.support.tables import print_header, print_row
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.monitoring.change_detection import WINDOW_SIZE, detect_change
from calibrant.core.monitoring.drift import compute_histogram, measure_drift
from calibrant.core.monitoring.guarantees import Guarantee, Promise
from calibrant.core.monitoring.losses import AuditOutcomes
from calibrant.core.monitoring.nonresponse import select_representative_audits
from calibrant.services.decisions.counters import RECENT_DECISION_COUNT

PRE_CHANGE_LABEL_COUNT = 5_000
MAX_DELAY_LABELS = 20_000
DELAY_RUN_COUNT = 1_000
FALSE_ALARM_RUN_COUNT = 10_000

POLICY_RUN_COUNT = 1_000
POLICY_FALSE_ALARM_RUN_COUNT = 4_000

NONRESPONSE_TARGET_ACCURACY = 0.98
NONRESPONSE_RUN_COUNT = 1_000

# The live answer counts at which drift is measured.
DRIFT_CHECKPOINTS = np.concatenate((np.arange(10, 1_000, 10), np.arange(1_000, 100_001, 500)))
DRIFT_RUN_COUNT = 200


def measure_alarm_delay(rng, target_accuracy, post_change_error_rate):
    """Return the label counts from a change point to `at_risk` and to a breach; inf if never.

    The error rate before the change is half of what the target allows. As in the service, the
    detector runs on a sliding window after each incorrect action.
    """
    pre_change = rng.random(PRE_CHANGE_LABEL_COUNT) < (1 - target_accuracy) / 2
    post_change = rng.random(MAX_DELAY_LABELS) < post_change_error_rate
    incorrect = np.concatenate((pre_change, post_change))
    at_risk_delay = np.inf
    for delay in np.flatnonzero(post_change) + 1:
        window = incorrect[: PRE_CHANGE_LABEL_COUNT + delay][-WINDOW_SIZE - 1 :]
        result = detect_change(window, target_accuracy)
        if result.at_risk:
            at_risk_delay = min(at_risk_delay, delay)
        if result.breach_index is not None:
            return at_risk_delay, delay
    return at_risk_delay, np.inf


def estimate_false_alarm_rates(rng, target_accuracy, error_rate, run_count):
    """Return the proportions of runs with no change that are breached, and that end `at_risk`."""
    results = [
        detect_change(rng.random(PRE_CHANGE_LABEL_COUNT) < error_rate, target_accuracy)
        for _ in range(run_count)
    ]
    return np.mean(
        [(result.breach_index is not None, result.at_risk) for result in results], axis=0
    )


@dataclass(frozen=True)
class PolicyScenario:
    """Traffic as the probabilities of (promise, is_incorrect), before and after a change."""

    promises: list[Promise]
    at_target: FloatArray  # (promises, 2); every guarantee is exactly at its target
    healthy: FloatArray
    changed: FloatArray


def build_probabilities(shares, error_rates):
    error_rates = np.array(error_rates)
    return np.array(shares)[:, np.newaxis] * np.column_stack([1 - error_rates, error_rates])


def build_group_scenario(group_count):
    """Equal groups with a target of 0.98. The first group's error rate rises from 1% to 10%."""
    names, shares = map(str, range(group_count)), [1 / group_count] * group_count
    return PolicyScenario(
        [Promise(True, name, None, (Guarantee("accuracy", 0.98, name),)) for name in names],
        build_probabilities(shares, [0.02] * group_count),
        build_probabilities(shares, [0.01] * group_count),
        build_probabilities(shares, [0.1] + [0.01] * (group_count - 1)),
    )


def build_overall_scenario():
    """A target of 0.95, with 30% deferred at 0.97. Overall accuracy falls from 97% to 85%."""
    guarantees = (Guarantee("overall_accuracy", 0.95, fallback_accuracy=0.97),)
    return PolicyScenario(
        [Promise(is_action, None, None, guarantees) for is_action in (True, False)],
        *(
            build_probabilities([0.7, 0.3], [(error_rate - 0.3 * 0.03) / 0.7, 0.5])
            for error_rate in (0.05, 0.03, 0.15)
        ),
    )


def build_detector_scenario():
    """2% positives, a minimum recall of 0.9, and 20% deferred. Then every answer is cleared."""
    recall, accuracy = Guarantee("recall", 0.9, None, "1"), Guarantee("accuracy", 0.98, None, "0")
    return PolicyScenario(
        [Promise(True, None, "0", (accuracy, recall)), Promise(False, None, "0", (recall,))],
        *(
            build_probabilities([0.8, 0.2], [0.02 * miss_rate / 0.8, 0.02 * (1 - miss_rate) / 0.2])
            for miss_rate in (0.1, 0.05)
        ),
        build_probabilities([1, 0], [0.02, 0]),
    )


POLICY_SCENARIOS = {
    "2 groups": build_group_scenario(2),
    "10 groups": build_group_scenario(10),
    "Overall accuracy": build_overall_scenario(),
    "Dead detector": build_detector_scenario(),
}


def draw_policy_audits(rng, probabilities, count):
    """Return the promise indices and the mask of incorrect answers, each of shape (count,)."""
    indices, is_incorrect = divmod(
        rng.choice(probabilities.size, count, p=probabilities.ravel()), 2
    )
    return indices, is_incorrect.astype(bool)


def find_policy_breach(promises, indices, is_incorrect, is_labelled):
    """Return the index of the first audit at which any guarantee is breached; inf if none is."""
    outcomes = AuditOutcomes(promises, indices, is_labelled, is_incorrect & is_labelled)
    first_index = np.inf
    for guarantee in {guarantee for promise in promises for guarantee in promise.guarantees}:
        series = outcomes.build_series(guarantee)
        index = detect_change(series.losses[series.is_trial], guarantee.target).breach_index
        if index is not None:
            first_index = min(first_index, series.rows[series.is_trial][index])
    return first_index


def estimate_policy_false_alarm_rates(rng, scenario, run_count):
    """Return the proportions of runs breached with every label, and with only complaints."""
    is_action = np.array([promise.is_action for promise in scenario.promises])
    breach_indices = []
    for _ in range(run_count):
        indices, is_incorrect = draw_policy_audits(rng, scenario.at_target, PRE_CHANGE_LABEL_COUNT)
        breach_indices += [
            find_policy_breach(scenario.promises, indices, is_incorrect, is_labelled)
            for is_labelled in (np.ones(len(indices), bool), is_incorrect & is_action[indices])
        ]
    return np.isfinite(breach_indices).reshape(run_count, 2).mean(axis=0)


def measure_policy_delay(rng, scenario):
    """Return the audits, and the first promise's errors, from the change to a breach."""
    before = draw_policy_audits(rng, scenario.healthy, PRE_CHANGE_LABEL_COUNT)
    after = draw_policy_audits(rng, scenario.changed, MAX_DELAY_LABELS)
    indices, is_incorrect = map(np.concatenate, zip(before, after, strict=True))
    index = find_policy_breach(
        scenario.promises, indices, is_incorrect, np.ones(len(indices), bool)
    )
    if np.isinf(index):
        return np.inf, np.inf
    is_error = is_incorrect & (indices == 0)
    return index + 1 - PRE_CHANGE_LABEL_COUNT, is_error[PRE_CHANGE_LABEL_COUNT : index + 1].sum()


@dataclass(frozen=True)
class SimulatedTraffic:
    """Ten days of audits, with 85% accuracy overall and exactly 98% on the most confident 51%."""

    rank: FloatArray  # 0 for the most confident, 1 for the least
    confidence: FloatArray
    correct: BoolArray
    above_threshold: BoolArray  # in the most confident 51%, on which an acting calibrator acts
    elapsed: FloatArray  # the fraction of the ten days that has passed
    response_draw: FloatArray  # uniform on [0, 1), for patterns that label at random
    thinning_draw: FloatArray  # uniform on [0, 1), for `select_representative_audits`

    @classmethod
    def simulate(cls, rng, audit_count=5_000):
        rank, outcome_draw, response_draw, thinning_draw = rng.random((4, audit_count))
        confidence = 1 - 0.6 * rank**3
        return cls(
            rank=rank,
            confidence=confidence,
            correct=outcome_draw < confidence,
            above_threshold=rank < ((1 - NONRESPONSE_TARGET_ACCURACY) * 4 / 0.6) ** (1 / 3),
            elapsed=np.arange(audit_count) / audit_count,
            response_draw=response_draw,
            thinning_draw=thinning_draw,
        )

    def select_usable(self, labelled, *, is_acting=True):
        """Return the mask of the `labelled` audits that remain after nonresponse correction."""
        day = (self.elapsed * 10).astype(int)
        acted = self.above_threshold & is_acting
        return labelled & select_representative_audits(
            np.zeros_like(day), day, acted, self.confidence, labelled, self.thinning_draw
        )


@dataclass(frozen=True)
class LabellingPattern:
    select_labelled: Callable[
        [SimulatedTraffic], BoolArray
    ]  # returns the mask of the labelled audits
    is_acting: bool = True  # False if the calibrator defers every answer


LABELLING_PATTERNS = {
    "Every audit": LabellingPattern(lambda audits: audits.response_draw < 1),
    "A random 80%": LabellingPattern(lambda audits: audits.response_draw < 0.8),
    "Deferred only": LabellingPattern(lambda audits: ~audits.above_threshold),
    "Acted only": LabellingPattern(lambda audits: audits.above_threshold),
    "Every deferred, 70% of acted": LabellingPattern(
        lambda audits: ~audits.above_threshold | (audits.response_draw < 0.7)
    ),
    "Every acted, 30% of deferred": LabellingPattern(
        lambda audits: audits.above_threshold | (audits.response_draw < 0.3)
    ),
    "The least confident 85%": LabellingPattern(lambda audits: audits.rank > 0.15),
    "Complaints only": LabellingPattern(lambda audits: ~audits.correct),
    "Every deferred, and complaints": LabellingPattern(
        lambda audits: ~audits.above_threshold | ~audits.correct
    ),
    "Every audit for two days, then complaints": LabellingPattern(
        lambda audits: (audits.elapsed < 0.2) | ~audits.correct
    ),
    "Not acting: the first 800": LabellingPattern(
        lambda audits: audits.elapsed < 0.16, is_acting=False
    ),
    "Not acting: a random 16%": LabellingPattern(
        lambda audits: audits.response_draw < 0.16, is_acting=False
    ),
    "Not acting: the least confident 16%": LabellingPattern(
        lambda audits: audits.rank > 0.84, is_acting=False
    ),
    "Not acting: 20% of the most confident, rising to 80% of the least": LabellingPattern(
        lambda audits: audits.response_draw < 0.2 + 0.6 * audits.rank, is_acting=False
    ),
}
# Missing not at random: the response depends on correctness, and the correction leaves a bias.
UNCORRECTABLE_PATTERNS = {
    "A random 60%, and complaints": LabellingPattern(
        lambda audits: (audits.response_draw < 0.6) | ~audits.correct
    ),
    "Every audit but half of the errors": LabellingPattern(
        lambda audits: audits.correct | (audits.response_draw < 0.5)
    ),
    "Not acting: complaints only": LabellingPattern(
        lambda audits: ~audits.correct, is_acting=False
    ),
}


@dataclass(frozen=True)
class NonresponseResult:
    label_count: float  # the mean count of labels used per run
    accuracy: float | None  # of those labels, pooled over the runs; None if there are none
    breach_rate: float  # the proportion of runs with a breach


def simulate_nonresponse(rng, pattern, run_count):
    """Return the `NonresponseResult` of using every label, then that of Calibrant's correction."""
    naive, corrected = [], []
    for _ in range(run_count):
        audits = SimulatedTraffic.simulate(rng)
        labelled, acted = (
            pattern.select_labelled(audits),
            audits.above_threshold & pattern.is_acting,
        )
        incorrect, usable = (
            ~audits.correct,
            audits.select_usable(labelled, is_acting=pattern.is_acting),
        )
        naive.append(_summarize_run(audits.correct[labelled], incorrect[acted & labelled]))
        corrected.append(_summarize_run(audits.correct[usable], (incorrect & labelled)[acted]))
    return [
        NonresponseResult(label_count, correct_count / label_count if label_count else None, rate)
        for label_count, correct_count, rate in np.mean([naive, corrected], axis=1)
    ]


def _summarize_run(sample_correct, action_incorrect):
    """Return (label count, correct count, whether the change detector reports a breach)."""
    result = detect_change(action_incorrect, NONRESPONSE_TARGET_ACCURACY)
    return len(sample_correct), sample_correct.sum(), result.breach_index is not None


def measure_drift_delay(rng, reference_histogram, live_probabilities):
    """Return the live answer count at the first checkpoint that shows drift; inf if none does."""
    increments = rng.multinomial(np.diff(DRIFT_CHECKPOINTS, prepend=0), live_probabilities)
    histogram = np.zeros(len(live_probabilities))
    for answer_count, increment in zip(DRIFT_CHECKPOINTS, increments, strict=True):
        # Older counts decay, as in the service.
        decay = min(1, (RECENT_DECISION_COUNT - increment.sum()) / max(histogram.sum(), 1))
        histogram = histogram * decay + increment
        if measure_drift(reference_histogram, histogram.round()).drifted:
            return answer_count
    return np.inf


def estimate_false_drift_rate(rng, bin_probabilities, reference_size, run_count):
    references = rng.multinomial(reference_size, bin_probabilities, size=run_count)
    delays = [measure_drift_delay(rng, reference, bin_probabilities) for reference in references]
    return np.isfinite(delays).mean()


def compute_bin_probabilities(confidence):
    return compute_histogram(confidence) / len(confidence)


def print_alarm_delays(rng):
    def format_delay(delay):
        return f"{delay:,.0f}" if np.isfinite(delay) else f"over {MAX_DELAY_LABELS:,}"

    print()
    print_header(
        "Target",
        "Error rate",
        "`at_risk`, median",
        "`breached`, median",
        "`breached`, 90th percentile",
    )
    cases = [(0.98, error_rate) for error_rate in (0.06, 0.2, 0.1, 0.04, 0.03)]
    for target, error_rate in [*cases, (0.8, 0.3), (0.95, 0.15), (0.995, 0.015)]:
        delays = [measure_alarm_delay(rng, target, error_rate) for _ in range(DELAY_RUN_COUNT)]
        medians, (_, breach_p90) = np.quantile(delays, [0.5, 0.9], axis=0, method="higher")
        change = f"{(1 - target) / 2:.2%} to {error_rate:.1%}"
        print_row(target, change, *map(format_delay, (*medians, breach_p90)))


def print_false_alarm_rates(rng):
    print()
    titles = ["Allowed rate: breached", "Allowed rate: ends `at_risk`"]
    print_header("Target", *titles, "Half: breached", "Half: ends `at_risk`")
    for target in (0.8, 0.95, 0.98, 0.995):
        rates = [
            estimate_false_alarm_rates(rng, target, error_rate, FALSE_ALARM_RUN_COUNT)
            for error_rate in (1 - target, (1 - target) / 2)
        ]
        print_row(target, *(f"{rate:.2%}" for rate in np.concatenate(rates)))


def print_policy_alarms(rng):
    print()
    titles = ["False breaches, every label", "False breaches, complaints only"]
    print_header("Scenario", *titles, "Audits, median", "Audits, 90th percentile", "Errors, median")
    for name, scenario in POLICY_SCENARIOS.items():
        rates = estimate_policy_false_alarm_rates(rng, scenario, POLICY_FALSE_ALARM_RUN_COUNT)
        delays = [measure_policy_delay(rng, scenario) for _ in range(POLICY_RUN_COUNT)]
        (median, errors), (p90, _) = np.quantile(delays, [0.5, 0.9], axis=0, method="higher")
        counts = (f"{count:,.0f}" for count in (median, p90, errors))
        print_row(name, *(f"{rate:.2%}" for rate in rates), *counts)


def print_nonresponse_bias(rng, patterns):
    print()
    titles = ["Labels", "Used", "Accuracy, naive", "Accuracy, corrected"]
    titles += ["False breaches, naive", "False breaches, corrected"]
    print_header("Labelling pattern", *titles)
    for name, pattern in patterns.items():
        results = simulate_nonresponse(rng, pattern, NONRESPONSE_RUN_COUNT)
        print_row(
            name,
            *(f"{result.label_count:,.0f}" for result in results),
            *(f"{result.accuracy:.1%}" if result.label_count else "none" for result in results),
            *(f"{result.breach_rate:.1%}" if pattern.is_acting else "" for result in results),
        )


def print_false_drift_rates(rng, directories):
    print()
    print_header("Calibration answers", "Runs that ever show drift", "On the worst set")
    distributions = [
        compute_bin_probabilities(read_dataset(directory).confidence) for directory in directories
    ]
    for reference_size in (100, 770, 10_000, 1_000_000):
        rates = [
            estimate_false_drift_rate(rng, distribution, reference_size, DRIFT_RUN_COUNT)
            for distribution in distributions
        ]
        print_row(f"{reference_size:,}", f"{np.mean(rates):.2%}", f"{max(rates):.1%}")


def print_drift_delays(directory_pairs):
    """For each pair, compare the first dataset's calibration split with the second's test split."""
    print()
    print_header("Calibration answers", "Live answers", "Final distance", "Drift after")
    for reference_directory, live_directory in directory_pairs:
        reference = read_answers(reference_directory / "calibration.jsonl.gz").confidence
        live = read_answers(live_directory / "test.jsonl.gz").confidence
        reference_histogram = compute_histogram(reference)
        windows = (live[:end][-RECENT_DECISION_COUNT:] for end in range(1, len(live) + 1))
        drifts = [
            measure_drift(reference_histogram, compute_histogram(window)) for window in windows
        ]
        delay = next((f"{end:,}" for end, drift in enumerate(drifts, 1) if drift.drifted), "never")
        distance = f"{drifts[-1].distance:.3f}"
        print_row(reference_directory.name, live_directory.name, distance, delay)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "answers_directory",
        nargs="?",
        type=Path,
        help="has one subdirectory per dataset; required only for the drift tables",
    )
    root = parser.parse_args().answers_directory

    rng = np.random.default_rng(1)
    print_alarm_delays(rng)
    print_false_alarm_rates(rng)

    print_policy_alarms(np.random.default_rng(4))

    rng = np.random.default_rng(2)
    print_nonresponse_bias(rng, LABELLING_PATTERNS)
    print_nonresponse_bias(rng, UNCORRECTABLE_PATTERNS)

    if root:
        directories = sorted(path.parent for path in root.glob("*/test.jsonl.gz"))
        print_false_drift_rates(np.random.default_rng(3), directories)
        changed_pair = (root / "banking77-two-step", root / "banking77-two-step-changed")
        print_drift_delays([*zip(directories, directories, strict=True), changed_pair])


if __name__ == "__main__":
    main()
