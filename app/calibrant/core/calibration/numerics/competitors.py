"""The odds of a prediction against its competitors: the other options and the remainder."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from calibrant.core.answers import Step
from calibrant.core.arrays import (
    FloatArray,
    IntArray,
    RowValues,
    expand_rows,
    find_max,
    get_uniform_layout,
    split_rows,
    squeeze_rows,
)
from calibrant.core.calibration.numerics.softmax import apply_log_floor, compute_softmax

NO_OPTION_INDEX = -1
_ZERO = np.array(0.0)  # NumPy would convert a Python float in each call.
_MASKED_LOGIT = -1e300  # acts as -inf, but subtracting it from itself gives 0 instead of NaN
_MIN_SPARSE_ENTRIES = 4_096  # With fewer entries, selecting them costs more than it saves.
_MAX_SPARSE_WIDTH = 16  # In a wider row, skipping two terms saves less than it costs.


class CompetitorLogits(NamedTuple):
    """One step's competitors, as differences of log-probabilities."""

    step: Step
    prediction_indices: IntArray | int  # (n,), or an int if n is 1; into the step's ragged arrays
    listed: FloatArray  # ragged; listed competitor minus runner-up, with the prediction masked
    runner_up: RowValues  # most probable listed competitor minus prediction
    remainder: RowValues  # remainder minus prediction

    @classmethod
    def from_step(cls, step: Step, log_floor: float) -> Self:
        listed, remainder = apply_log_floor(step, log_floor)
        prediction_indices = squeeze_rows(step.layout.get_flat_indices(step.predicted))
        prediction, listed = listed[prediction_indices], listed.copy()
        listed[prediction_indices] = _MASKED_LOGIT
        runner_up = step.layout.compute_row_max(listed)
        listed -= step.layout.repeat_rows(runner_up)
        remainder = squeeze_rows(remainder) - prediction
        return cls(step, prediction_indices, listed, runner_up - prediction, remainder)

    def compute_error_log_odds(self, inverse_temperatures: tuple[float, ...]) -> list[RowValues]:
        """Return the log-odds that the prediction is incorrect, at each temperature."""
        has_remainder = find_max(self.remainder) > -np.inf
        log_sums = split_rows(np.log(self._sum_exponentials(inverse_temperatures)))
        results = []
        for index, inverse_temperature in enumerate(inverse_temperatures):
            log_odds = log_sums[index] + inverse_temperature * self.runner_up
            if has_remainder:
                log_odds = np.logaddexp(log_odds, inverse_temperature * self.remainder)
            results.append(log_odds)
        return results

    def _sum_exponentials(self, inverse_temperatures: tuple[float, ...]) -> FloatArray:
        """Return the (t, n) row sums of exp(inverse temperature * `listed`), for t temperatures.

        Every branch adds in the order of `compute_row_sum`, so all give the same bits.
        """
        listed, layout = self.listed, self.step.layout
        if len(layout.starts) == 1:  # Broadcasting would cost more than the arithmetic.
            indices, factors, starts = _get_row_tiling(inverse_temperatures, len(listed))
            return np.add.reduceat(np.exp(factors * listed[indices]), starts)[:, None]
        factors = np.array(inverse_temperatures)[:, None]
        if len(listed) < _MIN_SPARSE_ENTRIES or layout.min_width > _MAX_SPARSE_WIDTH:
            return np.add.reduceat(np.exp(factors * listed), layout.starts, 1)
        # The runner-up's term is exactly 1 and the prediction's is 0, and `exp` is slow for both.
        terms = (listed == 0).astype(np.float64)
        indices = ((listed < 0) & (listed > _MASKED_LOGIT)).nonzero()[0]
        row_sums = []
        for exponentials in np.exp(factors * listed[indices]):
            terms[indices] = exponentials
            row_sums.append(layout.compute_row_sum(terms))
        return np.array(row_sums)

    def find_runner_up_options(self) -> IntArray:
        """Return each runner-up's vocabulary index, or NO_OPTION_INDEX in a tie; shape (n,).

        If an answer lists only one option, that option is also its runner-up.
        """
        maximum_indices = (self.listed == _ZERO).nonzero()[0]
        options: IntArray = self.step.options[maximum_indices]
        if len(maximum_indices) == len(self.step.predicted):
            return options
        row_offsets: IntArray = maximum_indices.searchsorted(self.step.offsets)
        return np.where(np.diff(row_offsets) == 1, options[row_offsets[:-1]], NO_OPTION_INDEX)

    def compute_probabilities(self, confidence: FloatArray, temperature: float) -> FloatArray:
        """Return ragged option probabilities in which the prediction has `confidence`.

        The competitors divide 1 - `confidence` by a softmax at `temperature`.
        """
        layout = self.step.layout
        remainder = expand_rows(self.remainder - self.runner_up) / temperature
        probabilities = compute_softmax(self.listed / temperature, remainder, layout)
        probabilities *= layout.repeat_rows(1 - confidence)
        probabilities[self.prediction_indices] = squeeze_rows(confidence)
        return probabilities


@lru_cache(maxsize=128)
def _get_row_tiling(
    factors: tuple[float, ...], width: int
) -> tuple[IntArray, FloatArray, IntArray]:
    """For one copy of a row per factor, return each entry's index and factor, and the starts."""
    layout, indices = get_uniform_layout(len(factors), width)
    return indices.astype(np.intp), np.repeat(factors, width), layout.starts
