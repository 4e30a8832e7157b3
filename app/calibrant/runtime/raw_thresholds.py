"""The raw value at which each option starts to be acted on, found by scoring synthetic answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import expit

from calibrant.core.answers import UNNAMED_OPTION, OutputKind
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.policies.policy import Policy
from calibrant.core.policies.threshold import Threshold
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.schema import Answer
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.engine import Scorer

MAX_OPTIONS = 200  # The cost is proportional to the number of options.

_CONFIDENCE_ONLY_METHODS = ("isotonic", "platt")  # They read only the prediction's probability.
# The outer values reach a probability of exactly 0 and 1.
_LOG_ODDS_GRID = np.array([-750, -37, *range(-12, 0, 3), *range(8), *range(8, 21, 3), 37], float)
_BISECTION_STEP_COUNT = 18


@dataclass(frozen=True, slots=True)
class RawThreshold:
    """A prediction of `option` is acted on from `value` up, or if `is_maximum`, from it down."""

    option: str
    value: float
    is_maximum: bool


def find_raw_thresholds(
    calibrator: Calibrator, threshold: Threshold, options: Sequence[str]
) -> list[RawThreshold] | None:
    """Return the thresholds of those `options` that are ever acted on.

    Return None unless each decision is a monotonic function of one raw value, given its option.
    """
    options = options or [UNNAMED_OPTION]
    if not _has_scalar_input(calibrator, threshold) or len(options) > MAX_OPTIONS:
        return None
    if calibrator.shape[0].kind.is_binary:
        options = calibrator.evidence.settings.binary_options or ("0", "1")
    probe = _Probe(calibrator, Policy(threshold), options)
    is_action = np.array([probe.find_actions(np.full(len(options), x)) for x in _LOG_ODDS_GRID])
    if (is_action[:-1] & ~is_action[1:]).any():
        return None
    first_indices = is_action.argmax(axis=0)
    lower, upper = _LOG_ODDS_GRID[np.maximum(first_indices - 1, 0)], _LOG_ODDS_GRID[first_indices]
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (lower + upper) / 2
        is_above = probe.find_actions(middle)
        lower, upper = np.where(is_above, lower, middle), np.where(is_above, middle, upper)
    rows = zip(options, probe.convert_log_odds(upper), probe.is_negative.tolist(), strict=True)
    return [RawThreshold(*row) for row, acts in zip(rows, is_action[-1], strict=True) if acts]


def _has_scalar_input(calibrator: Calibrator, threshold: Threshold) -> bool:
    if len(calibrator.shape) > 1 or calibrator.feature_names:
        return False
    if any(rule.segments for rule in threshold.rules):
        return False
    return (
        calibrator.shape[0].kind is not OutputKind.DISTRIBUTION
        or calibrator.method in _CONFIDENCE_ONLY_METHODS
        or len(calibrator.options_by_step[0] or ()) == 2
    )


class _Probe:
    """Decides one answer per option, given the raw log-odds of each; shape (options,)."""

    def __init__(self, calibrator: Calibrator, policy: Policy, options: Sequence[str]) -> None:
        self._kind, self._policy, self._options = calibrator.shape[0].kind, policy, options
        self._scorer = Scorer(calibrator, calibrator.evidence.settings.allowed_options)
        listed_options = calibrator.options_by_step[0] or []
        self._pair = listed_options if len(listed_options) == 2 else []
        self.is_negative = (np.arange(len(options)) == 0) & self._kind.is_binary

    def convert_log_odds(self, log_odds: FloatArray) -> list[float]:
        """Return the values as the classifier would send them."""
        signed = np.where(self.is_negative, -log_odds, log_odds)
        return list(map(float, signed if self._kind is OutputKind.MARGIN else expit(signed)))

    def find_actions(self, log_odds: FloatArray) -> BoolArray:
        values = self.convert_log_odds(log_odds)
        rows = list(map(self._build_answer, self._options, values, strict=True))
        scored = self._scorer.score_answers(parse_answers(rows, labelled=False))
        predictions = scored.predictions
        is_predicted = np.take(predictions.options, predictions.option_indices) == self._options
        return np.logical_and(scored.select_actions(self._policy), is_predicted)

    def _build_answer(self, option: str, value: float) -> Answer:
        match self._kind:
            case OutputKind.SCORE:
                return Answer(score=value)
            case OutputKind.MARGIN:
                return Answer(margin=value)
            case OutputKind.CONFIDENCE:
                return Answer(confidence=value, prediction=option or None)
            case OutputKind.DISTRIBUTION:
                value = max(value, np.finfo(float).tiny.item())  # All zeros would be invalid.
                return Answer(probabilities=dict.fromkeys(self._pair, 1 - value) | {option: value})
