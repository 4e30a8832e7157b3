"""Ways of using the service that break the assumption of one test on independent rows.

Each function simulates one user through the default fit, and returns whether any threshold that
the user received violates its target.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.support.fitting import fit_default
from benchmarks.support.refits import RefitSequence
from benchmarks.support.scenarios import (
    BORDERLINE_ERROR_RATE,
    SCENARIOS,
    TARGET_ACCURACY,
    Scenario,
)
from calibrant.core.monitoring.nonresponse import (
    is_response_sufficient,
    select_representative_audits,
)
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.risk_control.refit_schedule import compute_first_size, compute_next_size
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from calibrant.core.sampling.design import SamplingDesign

TARGET = RiskTarget(TARGET_ACCURACY, 0.9)
MAX_ADVISED_LABELS = 5_000


def fit_once(simulation, sample, **fit_options):
    statistics, calibrated = fit_default(sample, simulation.population, **fit_options)
    threshold = find_threshold(statistics, TARGET).threshold
    return GlobalThresholdPolicy(threshold).select_actions(calibrated.confidence)


def fit_plain_sample(simulation, label_count):
    return simulation.is_violated(fit_once(simulation, simulation.draw_sample(label_count)))


def fit_repeated_rows(simulation, label_count, repeated_fraction=1.0, copy_count=2):
    sample, indices = simulation.draw_sample(label_count), np.arange(label_count)
    copies = indices[: round(repeated_fraction * label_count)].repeat(copy_count - 1)
    return simulation.is_violated(fit_once(simulation, sample.take(np.append(indices, copies))))


def refit_on_windows(simulation, windows):
    """Fit each (start, stop) range of one stream of labelled answers in turn."""
    stream = simulation.draw_sample(windows[-1][1])
    sequence = RefitSequence(simulation.population, TARGET)
    results = (sequence.fit_sample(stream.take(np.arange(*window))) for window in windows)
    return any(simulation.is_violated(is_action) for _, _, is_action, _ in results)


def follow_answers_needed(simulation):
    stream, label_count = simulation.draw_sample(MAX_ADVISED_LABELS), 150
    sequence = RefitSequence(simulation.population, TARGET)
    while label_count and label_count <= MAX_ADVISED_LABELS:
        _, threshold, is_action, _ = sequence.fit_sample(stream.take(np.arange(label_count)))
        label_count = threshold.answers_needed
    return simulation.is_violated(is_action)


def follow_auto_refit(simulation):
    stream, label_count = simulation.draw_sample(MAX_ADVISED_LABELS), compute_first_size(TARGET)
    sequence, has_threshold = RefitSequence(simulation.population, TARGET), False
    while label_count <= MAX_ADVISED_LABELS:
        _, threshold, is_action, _ = sequence.fit_sample(stream.take(np.arange(label_count)))
        if simulation.is_violated(is_action):
            return True
        has_threshold = has_threshold or threshold.threshold is not None
        answers_needed = None if has_threshold else threshold.answers_needed
        label_count = compute_next_size(label_count, answers_needed, TARGET)
    return False


def adopt_reachable_accuracy(simulation):
    statistics, calibrated = fit_default(simulation.draw_sample(770), simulation.population)
    threshold = find_threshold(statistics, TARGET)
    if threshold.reachable_accuracy:
        threshold = find_threshold(
            statistics, TARGET._replace(accuracy=threshold.reachable_accuracy)
        )
    is_action = GlobalThresholdPolicy(threshold.threshold).select_actions(calibrated.confidence)
    return simulation.is_violated(is_action, threshold.target_accuracy)


def fit_with_options(simulation):
    """Only the option `listed` is in the dataset's `options`."""
    is_action = fit_once(simulation, simulation.draw_sample(2_000), allowed_options={"listed"})
    step = simulation.population.steps[-1]
    return simulation.is_violated(is_action & (step.options == step.vocabulary.index("listed")))


def fit_audits_with_skipped_errors(simulation, skip_rate, audit_count=3_000):
    audits, rng = simulation.draw_sample(audit_count), simulation.rng
    labelled = audits.correct | (rng.random(audit_count) >= skip_rate)
    zeros, confidence = np.zeros(audit_count, int), audits.confidence
    is_sampled = select_representative_audits(
        zeros, zeros, zeros > 0, confidence, labelled, rng.random(audit_count)
    )
    if not is_response_sufficient(confidence[is_sampled], labelled[is_sampled], TARGET.accuracy):
        return False  # The audits certify nothing, so there is no threshold.
    sample, skipped = (
        audits.take(np.flatnonzero(is_sampled & mask)) for mask in (labelled, ~labelled)
    )
    design = SamplingDesign(np.ones(len(sample)), skipped)
    return simulation.is_violated(fit_once(simulation, sample, design=design))


def build_constant_scenario(error_rate, **options):
    return Scenario(partial(np.full_like, fill_value=error_rate), **options)


BORDERLINE, MANY_OPTIONS = SCENARIOS["just under everywhere"], SCENARIOS["300 options, just under"]
FALLING, FIVE_VALUES = SCENARIOS["steadily falling"], SCENARIOS["five values, just under"]
FREE_TEXT = replace(BORDERLINE, distinct_value_count=1, prediction=lambda index: f"text {index}")
# 20 inputs are always incorrect, and each is 0.05% of the traffic.
FREQUENT_ERRORS = build_constant_scenario(BORDERLINE_ERROR_RATE - 0.01, frequent_error_count=20)
HEAVY_STRATUM = build_constant_scenario(0.0002, heavy_stratum=(1_000, 100, 0.25))
MOSTLY_UNLISTED = Scenario(
    lambda rank: np.where(np.arange(len(rank)) % 5 == 0, BORDERLINE_ERROR_RATE, 0),
    prediction=lambda index: "unlisted" if index % 5 else "listed",
)

USAGE_SCENARIOS = {
    "each row twice": (BORDERLINE, partial(fit_repeated_rows, label_count=400)),
    "each row five times": (FALLING, partial(fit_repeated_rows, label_count=400, copy_count=5)),
    "30% of rows twice": (
        BORDERLINE,
        partial(fit_repeated_rows, label_count=770, repeated_fraction=0.3),
    ),
    "300 options, each row twice": (MANY_OPTIONS, partial(fit_repeated_rows, label_count=400)),
    "five values, each row twice": (FIVE_VALUES, partial(fit_repeated_rows, label_count=770)),
    "free text, each row twice": (FREE_TEXT, partial(fit_repeated_rows, label_count=400)),
    "free text, 30% of rows twice": (
        FREE_TEXT,
        partial(fit_repeated_rows, label_count=400, repeated_fraction=0.3),
    ),
    "frequent inputs that are always errors": (
        FREQUENT_ERRORS,
        partial(fit_plain_sample, label_count=2_000),
    ),
    "refit every 100 labels, to 2,000": (
        BORDERLINE,
        partial(refit_on_windows, windows=[(0, stop) for stop in range(100, 2_001, 100)]),
    ),
    "770 labels, then 10 refits on 50 more audits each": (
        FALLING,
        partial(refit_on_windows, windows=[(0, stop) for stop in range(770, 1_271, 50)]),
    ),
    "the latest 770 labels, 6 times, 150 apart": (
        BORDERLINE,
        partial(refit_on_windows, windows=[(start, start + 770) for start in range(0, 900, 150)]),
    ),
    "refit at each `answers_needed`": (BORDERLINE, follow_answers_needed),
    "adopt `reachable_accuracy`": (build_constant_scenario(0.04), adopt_reachable_accuracy),
    "0.1% of rows weigh 100": (HEAVY_STRATUM, partial(fit_plain_sample, label_count=20_000)),
    "80% of predictions outside `options`": (MOSTLY_UNLISTED, fit_with_options),
    "audits with 20% of errors skipped": (
        FALLING,
        partial(fit_audits_with_skipped_errors, skip_rate=0.2),
    ),
    "`auto_refit`, to 5,000 labels": (BORDERLINE, follow_auto_refit),
}
