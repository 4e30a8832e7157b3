"""The second stage of `auto`, which adds the dataset's `feature_fields` to its log-odds.

A feature enters through the normal score z of its rank, so its scale and skew are irrelevant, and
through |z|, which lets its effect bend. It is used only if its Bayes factor exceeds the number of
features k. Prior odds of 1 / k correct for multiplicity, so pure noise rarely changes anything.

A binary model predicts the class, but a feature may indicate correctness instead. Its effects
therefore depend on the side, which is the classifier's prediction. Other answers have one side.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.special import ndtr, ndtri

from calibrant.core.answers import Answers, Features
from calibrant.core.arrays import FloatArray, IntArray, RowValues
from calibrant.core.calibration.methods.base import Parameters, get_outcomes
from calibrant.core.calibration.numerics.ridge_logistic import RidgeFit, fit_ridge_logistic
from calibrant.core.weights import scale_to_effective_size

# Prior standard deviations, in log-odds per standard deviation of the term.
LINEAR_PRIOR_SD, BEND_PRIOR_SD = 1.0, 0.5
# Bins are equally spaced in the normal score, up to this bound.
QUANTILE_COUNT, MAX_NORMAL_SCORE = 41, 2.5


class FeatureEffect(NamedTuple):
    """A step function of one feature. The field names are stored keys."""

    name: str
    used: bool  # If not, its log-odds are 0.
    log_loss_reduction: float  # the leave-one-out fraction, if it is the only feature
    edges: FloatArray  # (bins - 1,) ascending; a value on an edge is in the bin above
    log_odds: FloatArray  # (sides, bins)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        arrays: Parameters = {
            key: np.array(parameters[key], float) for key in ("edges", "log_odds")
        }
        return cls(**parameters | arrays)

    def to_parameters(self) -> Parameters:
        return self._asdict() | {"edges": self.edges.tolist(), "log_odds": self.log_odds.tolist()}


@dataclass(frozen=True, slots=True)
class FeatureModel:
    """log-odds = slope * the first stage's log-odds + intercept + the sum of the effects."""

    slope: float
    intercepts: FloatArray  # (sides,)
    effects: tuple[FeatureEffect, ...]

    @classmethod
    def fit(cls, answers: Answers, features: Features, base_log_odds: FloatArray) -> Self:
        """`base_log_odds`, of shape (n,), must be out of sample. No feature may be missing."""
        sides, outcome = _get_sides(answers), get_outcomes(answers)
        weight = scale_to_effective_size(answers.weight)
        contrasts = np.array([[1.0, 1.0], [-1.0, 1.0]] if answers.is_binary else [[1.0]])
        base_mean, base_scale = float(base_log_odds.mean()), max(float(base_log_odds.std()), 1.0)
        shared_rows = [(base_log_odds - base_mean) / base_scale, *contrasts[:, sides]]

        def fit_terms(terms: list[_Terms]) -> RidgeFit:
            rows = [row for item in terms for row in item.basis[:, sides, item.bins]]
            design = np.array([*shared_rows, *rows])
            return fit_ridge_logistic(design, base_log_odds, outcome, weight)

        names = sorted(features.names)
        all_terms = [_build_terms(values, contrasts) for values in answers.select_features(names)]
        null_fit, single_fits = fit_terms([]), [fit_terms([terms]) for terms in all_terms]
        min_log_evidence = null_fit.log_evidence + float(np.log(len(names)))
        is_used = [
            bool(len(terms.basis)) and fit.log_evidence > min_log_evidence
            for terms, fit in zip(all_terms, single_fits, strict=True)
        ]
        coefficients = np.zeros(len(shared_rows))
        if used_terms := [terms for terms, used in zip(all_terms, is_used, strict=True) if used]:
            coefficients = fit_terms(used_terms).coefficients

        effects, start = [], len(shared_rows)
        for name, terms, fit, used in zip(names, all_terms, single_fits, is_used, strict=True):
            reduction = 1 - fit.leave_one_out_loss / null_fit.leave_one_out_loss
            edges, log_odds = np.empty(0), np.zeros((len(contrasts), 1))
            if used:
                end = start + len(terms.basis)
                edges, log_odds = terms.edges, np.tensordot(coefficients[start:end], terms.basis, 1)
                start = end
            effects.append(FeatureEffect(name, used, reduction, edges, log_odds))
        slope_change = float(coefficients[0]) / base_scale
        intercepts = coefficients[1 : len(shared_rows)] @ contrasts - slope_change * base_mean
        return cls(1 + slope_change, intercepts, tuple(effects))

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        effects = tuple(map(FeatureEffect.load, parameters["features"]))
        return cls(parameters["base_slope"], np.array(parameters["base_intercepts"]), effects)

    def to_parameters(self) -> Parameters:
        return {
            "base_slope": self.slope,
            "base_intercepts": self.intercepts.tolist(),
            "features": [effect.to_parameters() for effect in self.effects],
        }

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(effect.name for effect in self.effects)

    def adjust_log_odds(self, answers: Answers, base_log_odds: RowValues) -> FloatArray:
        """An answer that lacks a feature keeps its `base_log_odds`."""
        sides, features = _get_sides(answers), answers.select_features(self.names)
        log_odds: FloatArray = self.slope * base_log_odds + self.intercepts[sides]
        for effect, values in zip(self.effects, features, strict=True):
            if effect.used:
                log_odds += effect.log_odds[sides, effect.edges.searchsorted(values, "right")]
        return np.where(np.isnan(features).any(axis=0), base_log_odds, log_odds)


class _Terms(NamedTuple):
    """The regressors of one feature."""

    edges: FloatArray
    bins: IntArray  # (n,)
    basis: FloatArray  # (terms, sides, bins); no terms for a constant


def _build_terms(values: FloatArray, contrasts: FloatArray) -> _Terms:
    """`contrasts` has shape (sides, sides). The result depends only on the ranks of `values`."""
    sorted_values, n = np.sort(values), len(values)
    levels = ndtr(np.linspace(-MAX_NORMAL_SCORE, MAX_NORMAL_SCORE, QUANTILE_COUNT))
    quantiles = sorted_values[(levels * n).astype(int)]
    # A value with many ties, such as 0 in a count, gets a bin of its own.
    tie_ends = sorted_values.searchsorted(quantiles, "right")
    is_tied = tie_ends - sorted_values.searchsorted(quantiles) > max(n / QUANTILE_COUNT, 1)
    edges = np.union1d(quantiles, sorted_values[tie_ends[is_tied & (tie_ends < n)]])
    edges = edges[edges > sorted_values[0]]
    bins = edges.searchsorted(values, "right")
    shares = np.bincount(bins) / n
    scores = ndtri(shares.cumsum() - shares / 2)

    rows = []
    for row, prior_sd in [(scores, LINEAR_PRIOR_SD), (np.abs(scores), BEND_PRIOR_SD)][: len(edges)]:
        centered = row - shares @ row
        rows.append(prior_sd * centered / np.sqrt(shares @ centered**2))
    basis = np.array([np.outer(contrast, row) for row in rows for contrast in contrasts])
    return _Terms(edges, bins, basis.reshape(-1, len(contrasts), len(shares)))


def _get_sides(answers: Answers) -> IntArray:
    return answers.steps[0].predicted if answers.is_binary else np.zeros(len(answers), np.int64)
