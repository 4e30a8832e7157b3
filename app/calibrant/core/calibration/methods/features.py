"""Feature extraction for the `auto` method's regression of correctness."""

from typing import NamedTuple

import numpy as np

from calibrant.core.answers import Answers, OutputKind, Step
from calibrant.core.arrays import IntArray, RowValues, squeeze_rows
from calibrant.core.calibration.methods.temperature import Temperature
from calibrant.core.calibration.numerics.competitors import CompetitorLogits
from calibrant.core.calibration.numerics.log_odds import Pseudocounts

HIGH_TEMPERATURE = 4.0  # makes the odds depend on all competitors, not mainly on the runner-up
_CHUNK_ENTRIES = 1 << 16  # ragged entries per pass, to bound memory


class OptionFactor(NamedTuple):
    """A categorical feature: one step's predicted option, or its runner-up."""

    step: Step
    name: str  # "prediction" or "runner_up"; stored as `role`
    options: IntArray  # (n,) indices into the step's vocabulary, or NO_OPTION_INDEX


class Regressors(NamedTuple):
    raw_log_odds: RowValues
    features: list[RowValues]  # as in `list_feature_names`; the first is the temperature scaling
    factors: list[OptionFactor]


def list_feature_names(answers: Answers) -> tuple[str, ...]:
    """Return the names of the k numeric features. They are stored, and must not change."""
    if _has_scalar_output(answers):
        return ()
    chain_steps = answers.steps if len(answers.steps) > 1 else ()
    return (
        "log-odds at the fitted temperature",
        f"log-odds at temperature {HIGH_TEMPERATURE:g}",
        *(f"share of the doubt in {step.name}" for step in chain_steps),
    )


def extract_features(
    answers: Answers, pseudocounts: Pseudocounts, temperature: Temperature
) -> Regressors:
    """Return the inputs of the regression.

    Log-odds are computed from the competitors' probabilities where those exist, because they
    still distinguish answers whose confidence has rounded to 1.0.
    """
    if _has_scalar_output(answers):
        (step,) = answers.steps
        # A binary answer's prediction is a function of its score, which the spline already uses.
        factors = [] if answers.is_binary else [OptionFactor(step, "prediction", step.options)]
        return Regressors(squeeze_rows(pseudocounts.compute_log_odds(answers)), [], factors)

    if len(answers.steps) != len(temperature.temperatures):
        raise ValueError("`temperature` must have one temperature for each step of `answers`.")
    step_error_log_odds = []  # by step, then by temperature
    factors = []
    for index, step in enumerate(answers.steps):
        fitted = temperature.temperatures[index]
        inverse_temperatures = 1.0, 1 / fitted.temperature, 1 / HIGH_TEMPERATURE
        log_odds, runner_up = _extract_step_features(
            step, inverse_temperatures, temperature.log_floor
        )
        step_error_log_odds.append(log_odds)
        factors.append(OptionFactor(step, "prediction", step.predicted_option))
        if step.kind is OutputKind.DISTRIBUTION:
            factors.append(OptionFactor(step, "runner_up", runner_up))
    error_log_odds = step_error_log_odds[0]
    for log_odds in step_error_log_odds[1:]:
        error_log_odds = list(map(_chain_error_log_odds, error_log_odds, log_odds, strict=True))
    raw, at_fitted_temperature, at_high_temperature = error_log_odds
    features = [-at_fitted_temperature, -at_high_temperature]
    if len(answers.steps) > 1:
        # Each step's share of the raw error odds. Most are small, so the square root is taken.
        features.extend(np.exp([(log_odds[0] - raw) / 2 for log_odds in step_error_log_odds]))
    return Regressors(-raw, features, factors)


def _chain_error_log_odds(first: RowValues, second: RowValues) -> RowValues:
    """Combine two steps: (1 + error odds) multiplies along a chain."""
    return np.logaddexp(np.logaddexp(first, second), first + second)


def _has_scalar_output(answers: Answers) -> bool:
    """Return whether each answer is a single confidence, score or margin."""
    return len(answers.steps) == 1 and answers.steps[0].kind is not OutputKind.DISTRIBUTION


def _extract_step_features(
    step: Step, inverse_temperatures: tuple[float, ...], log_floor: float
) -> tuple[list[RowValues], IntArray]:
    """Return the error log-odds at each temperature, and the runners-up (n,)."""
    row_count, entry_count = len(step.predicted), len(step.options)
    if row_count == 1 or entry_count <= _CHUNK_ENTRIES:
        competitors = CompetitorLogits.from_step(step, log_floor)
        log_odds = competitors.compute_error_log_odds(inverse_temperatures)
        return log_odds, competitors.find_runner_up_options()
    chunk_count = min(row_count, entry_count // _CHUNK_ENTRIES + 1)
    chunks = [
        _extract_step_features(step.take(rows), inverse_temperatures, log_floor)
        for rows in np.array_split(np.arange(row_count), chunk_count)
    ]
    log_odds_by_chunk, runners_up = zip(*chunks, strict=True)
    by_temperature = zip(*log_odds_by_chunk, strict=True)
    return [np.hstack(parts) for parts in by_temperature], np.concatenate(runners_up)
