"""The coverage that further labels are likely to certify. It carries no guarantee.

The error rate is modelled as scale * exp(growth * rank), where rank is an answer's quantile in
descending confidence. Each simulation draws both from their posterior, and runs the real test.
"""

import numpy as np

from calibrant.core.arrays import FloatArray
from calibrant.core.risk_control.sequential.boundary import find_passing_trials
from calibrant.core.risk_control.sequential.progress import Progress
from calibrant.core.risk_control.sequential.stream import INCORRECT, UNLABELLED, MarginalStream

SIMULATION_COUNT = 48
GROWTH_GRID = np.linspace(0, 20, 41)  # Error rates can rise steeply beyond the labelled range.
GROWTH_PRIOR_MEAN, GROWTH_PRIOR_SD = 7.0, 4.0
PRIOR_ERROR_RATIO = 0.6  # the prior mean error rate at the first candidate, as a fraction of alpha
MARGINAL_ERROR_HORIZON = 7  # A marginal test is simulated for the trials that allow this many.


def forecast_coverage(progress: Progress, label_count: int) -> float:
    """Return the expected certified coverage after `label_count` more requested labels."""
    stream, rng = progress.stream, np.random.default_rng(0)
    stream_coverage, coverage = stream.coverage, np.full(SIMULATION_COUNT, progress.coverage)
    if progress.next_candidate >= stream.candidate_count:
        return progress.coverage
    # No later candidate reads beyond the last position that this one can reach.
    trials = stream.find_trials(progress.next_candidate)
    unlabelled = trials[stream.read_outcomes(progress.next_candidate, trials) == UNLABELLED]
    end = unlabelled[label_count] if label_count < len(unlabelled) else len(stream.bins)
    if isinstance(stream, MarginalStream):  # A high threshold reaches far with few labels.
        further_count = stream.find_read_limit(int(progress.boundary[MARGINAL_ERROR_HORIZON]))
        end = min(end, max(progress.pass_positions, default=0) + further_count)
    head = stream.truncate(int(end))
    outcomes, error_rates = head.outcomes, _draw_error_rates(progress, rng)[:, head.bins]
    is_error = np.where(
        outcomes == UNLABELLED, rng.random(error_rates.shape) < error_rates, outcomes == INCORRECT
    )
    is_pending = np.tile(outcomes == UNLABELLED, (SIMULATION_COUNT, 1))
    remaining = np.full(SIMULATION_COUNT, label_count)
    running = np.arange(SIMULATION_COUNT)
    for candidate in range(progress.next_candidate, stream.candidate_count):
        positions = head.find_trials(candidate)
        if not len(running) or not len(positions):
            break
        cells = np.ix_(running, positions)
        errors, is_deferred = is_error[cells], stream.bins[positions] > candidate
        errors[:, is_deferred] = False
        passes = find_passing_trials(errors, progress.boundary)
        is_read = np.arange(len(positions)) <= passes.argmax(axis=1)[:, None]
        is_read[:, is_deferred] = False
        remaining[running] -= (is_pending[cells] & is_read).sum(axis=1)
        is_pending[cells] &= ~is_read
        running = running[passes.any(axis=1) & (remaining[running] >= 0)]
        coverage[running] = stream_coverage[candidate]
    return float(coverage.mean())


def _draw_error_rates(progress: Progress, rng: np.random.Generator) -> FloatArray:
    """Return each simulation's error rate in each bin; shape (simulations, c + 1)."""
    stream = progress.stream
    edges = np.r_[0, stream.design_coverage, 1]
    ranks = (edges[:-1] + edges[1:]) / 2 - stream.design_coverage[progress.start]
    positions = np.union1d(
        stream.find_labelled_trials(progress.start),
        stream.find_labelled_trials(progress.next_candidate),
    )
    positions = positions[stream.bins[positions] <= progress.next_candidate]
    labelled_ranks = ranks[stream.bins[positions]]
    error_ranks = labelled_ranks[stream.outcomes[positions] == INCORRECT]

    # Errors are approximately Poisson, so an exponential prior on the scale is conjugate.
    prior_exposure = 1 / (PRIOR_ERROR_RATIO * (1 - progress.target.accuracy))
    exposure = prior_exposure + np.exp(np.outer(GROWTH_GRID, labelled_ranks)).sum(axis=1)
    shape = 1 + len(error_ranks)
    log_posterior = GROWTH_GRID * error_ranks.sum() - shape * np.log(exposure)
    log_posterior -= ((GROWTH_GRID - GROWTH_PRIOR_MEAN) / GROWTH_PRIOR_SD) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    draws = rng.choice(len(GROWTH_GRID), SIMULATION_COUNT, p=posterior / posterior.sum())
    scales = rng.gamma(shape, 1 / exposure[draws])
    rates: FloatArray = scales[:, None] * np.exp(np.outer(GROWTH_GRID[draws], ranks))
    return rates
