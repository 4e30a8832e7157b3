"""The default method: an additive logistic model, averaged with temperature scaling.

The model extends the `smooth` spline with linear features (the distribution over the competitors,
and each step's share of the error odds) and with random intercepts for the predicted and runner-up
options. Priors shrink each term toward 0 unless the labelled answers support it.
`FeatureModel` then adds the dataset's own features, if it has any.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import FloatArray, IntArray, RowValues, expand_rows
from calibrant.core.calibration.methods.base import Parameters, get_outcomes
from calibrant.core.calibration.methods.feature_model import FeatureModel
from calibrant.core.calibration.methods.features import (
    OptionFactor,
    extract_features,
    list_feature_names,
)
from calibrant.core.calibration.methods.smooth import MAX_PSEUDOCOUNT, Smooth
from calibrant.core.calibration.methods.temperature import Temperature
from calibrant.core.calibration.numerics.additive_model import NO_LEVEL_INDEX, fit_additive_model
from calibrant.core.calibration.numerics.log_odds import (
    Pseudocounts,
    compress_log_odds,
    estimate_compression_scale,
)
from calibrant.core.calibration.numerics.symmetric_spline import Spline, prefer_symmetric_spline
from calibrant.core.fit_warnings import Notice
from calibrant.core.option_names import normalize_keys
from calibrant.core.sampling.clusters import is_free_text
from calibrant.core.weights import scale_to_effective_size
from calibrant.formatting import format_percent

MAX_FACTOR_LEVELS = 2_000  # bounds the model's size when predictions are free text

_TEMPERATURE_WEIGHT_GRID = np.linspace(0, 1, 11)


class RandomIntercepts(NamedTuple):
    """The log-odds that one factor adds for each option. An unseen option adds 0."""

    step_name: str
    factor_name: str
    by_option: dict[str, float]

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        return cls(parameters["step"], parameters["role"], normalize_keys(parameters["by_option"]))

    def to_parameters(self) -> Parameters:
        return {"step": self.step_name, "role": self.factor_name, "by_option": self.by_option}

    def look_up_options(self, factor: OptionFactor) -> RowValues:
        """Return each answer's intercept.

        This takes one dictionary lookup per answer or per vocabulary entry, whichever is fewer.
        """
        vocabulary, get_intercept = factor.step.vocabulary, self.by_option.get
        if len(factor.options) > len(vocabulary):
            by_index = np.array([*(get_intercept(name, 0.0) for name in vocabulary), 0.0])
            return by_index.take(factor.options)
        indices = factor.options.tolist()
        intercepts = [get_intercept(vocabulary[i], 0.0) if i >= 0 else 0.0 for i in indices]
        return intercepts[0] if len(intercepts) == 1 else np.array(intercepts)


@dataclass(frozen=True, slots=True)
class Auto:
    smooth: Smooth
    feature_names: tuple[str, ...]
    feature_scales: tuple[float, ...]  # for `compress_log_odds`
    coefficients: tuple[float, ...]
    random_intercepts: tuple[RandomIntercepts, ...]
    temperature_weight: float  # of the temperature-scaled log-odds in the average
    feature_model: FeatureModel | None = None

    @classmethod
    def fit(cls, answers: Answers) -> Self:
        pseudocounts = Pseudocounts.fit(answers, MAX_PSEUDOCOUNT)
        if answers.is_binary:  # Equal pseudocounts treat the two sides alike.
            pseudocounts = Pseudocounts(min(pseudocounts), min(pseudocounts))
        temperature = Temperature.fit(answers)
        regressors = extract_features(answers, pseudocounts, temperature)
        raw_log_odds, factors = expand_rows(regressors.raw_log_odds), regressors.factors
        features = np.reshape(regressors.features, (len(regressors.features), len(answers)))
        raw_scale = float(estimate_compression_scale(raw_log_odds))
        feature_scales = estimate_compression_scale(features)
        encodings = [_encode_levels(factor) for factor in factors]
        x = compress_log_odds(raw_log_odds, raw_scale)
        estimates = fit_additive_model(
            x,
            compress_log_odds(features, feature_scales[:, None]),
            [levels for _, levels in encodings],
            get_outcomes(answers),
            answers.weight,
        )
        random_intercepts = tuple(
            RandomIntercepts(
                factor.step.name, factor.name, dict(zip(names, intercepts.tolist(), strict=True))
            )
            for factor, (names, _), intercepts in zip(
                factors, encodings, estimates.random_intercepts, strict=True
            )
        )
        temperature_weight = 0.0
        if len(features) and not any(step.is_at_bound for step in temperature.temperatures):
            temperature_weight = _estimate_temperature_weight(
                answers, estimates.leave_one_out_log_odds, features[0]
            )
        feature_model = None
        if answers.features:
            log_odds = estimates.leave_one_out_log_odds
            if temperature_weight:
                log_odds = log_odds + temperature_weight * (features[0] - log_odds)
            feature_model = FeatureModel.fit(answers, answers.features, log_odds)
        spline = Spline(
            estimates.knots, estimates.knot_log_odds + estimates.x_coefficient * estimates.knots
        )
        if answers.is_binary:
            spline = prefer_symmetric_spline(spline, x, get_outcomes(answers), answers.weight)
        return cls(
            smooth=Smooth(pseudocounts, raw_scale, spline.knots, spline.log_odds, temperature),
            feature_names=list_feature_names(answers),
            feature_scales=tuple(feature_scales.tolist()),
            coefficients=tuple(estimates.feature_coefficients.tolist()),
            random_intercepts=random_intercepts,
            temperature_weight=temperature_weight,
            feature_model=feature_model,
        )

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        features = parameters["signals"]
        return cls(
            smooth=Smooth.load(parameters),
            feature_names=tuple(feature["name"] for feature in features),
            feature_scales=tuple(feature["reach"] for feature in features),
            coefficients=tuple(feature["coefficient"] for feature in features),
            random_intercepts=tuple(map(RandomIntercepts.load, parameters["offsets"])),
            temperature_weight=parameters["temperature_share"],
            feature_model=FeatureModel.load(parameters) if "features" in parameters else None,
        )

    def to_parameters(self) -> Parameters:
        features = zip(self.feature_names, self.feature_scales, self.coefficients, strict=True)
        return {
            **self.smooth.to_parameters(),
            "temperature_share": self.temperature_weight,
            "signals": [
                {"name": name, "reach": scale, "coefficient": coefficient}
                for name, scale, coefficient in features
            ],
            "offsets": [intercepts.to_parameters() for intercepts in self.random_intercepts],
            **(self.feature_model.to_parameters() if self.feature_model else {}),
        }

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        raw_log_odds, features, factors = extract_features(
            answers, self.smooth.pseudocounts, self.smooth.temperature
        )
        # For one answer, this check and indexing are faster than a strict `zip`.
        if len(factors) != len(self.random_intercepts) or len(features) != len(self.coefficients):
            raise ValueError("The model's terms do not match the regressors of `answers`.")
        log_odds = self.smooth.evaluate_spline(raw_log_odds)
        for index, factor in enumerate(factors):
            log_odds += self.random_intercepts[index].look_up_options(factor)
        if features:
            scales, coefficients = self.feature_scales, self.coefficients
            terms = [
                compress_log_odds(x, scales[i]) * coefficients[i] for i, x in enumerate(features)
            ]
            log_odds += reduce(add, terms)
            log_odds += self.temperature_weight * (features[0] - log_odds)
        if self.feature_model:
            log_odds = self.feature_model.adjust_log_odds(answers, log_odds)
        return self.smooth.build_result(answers, log_odds, detail)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        effects = self.feature_model.effects if self.feature_model else ()
        if not (unused := ", ".join(repr(effect.name) for effect in effects if not effect.used)):
            return []
        message = (
            f"These features do not help on the labelled answers, and have no effect: {unused}. "
            "Decisions still need them, until they are removed from `feature_fields` and refitted."
        )
        return [Notice("features_do_not_help", message)]

    def describe_terms(self) -> str:
        """Return the first sentence of the stored `why` parameter, which lists the terms."""
        corrections = ["the distribution over the other options"] if self.feature_names else []
        if len(self.smooth.temperature.temperatures) > 1:
            corrections.append("each step's share of the error odds")
        if any(len(intercepts.by_option) > 1 for intercepts in self.random_intercepts):
            corrections.append("the leading options")
        sentence = "The blend is a monotone spline"
        if corrections:
            sentence += f" with corrections ({'; '.join(corrections)})"
        if self.feature_names:
            sentence += (
                ", and leave-one-out cross-validation gave temperature scaling "
                f"{format_percent(self.temperature_weight, 0)} of the weight"
            )
        return sentence + "."


def _encode_levels(factor: OptionFactor) -> tuple[list[str], IntArray]:
    """Return the level names, and each answer's level index or NO_LEVEL_INDEX; shape (n,).

    Levels are sorted by name, because vocabulary indices depend on the order of the answers.
    """
    vocabulary, answer_count = factor.step.vocabulary, len(factor.options)
    counts = np.bincount(factor.options[factor.options >= 0])
    if is_free_text(counts, answer_count):
        # Intercepts for unique options would raise the confidence of the correct training answers,
        # and hence the threshold, above that of equivalent new answers.
        return [], np.full(answer_count, NO_LEVEL_INDEX)
    options = np.array(sorted(counts.nonzero()[0].tolist(), key=vocabulary.__getitem__), np.int64)
    most_frequent = (-counts[options]).argsort(kind="stable")[:MAX_FACTOR_LEVELS]
    retained_options = options[np.sort(most_frequent)].tolist()
    level_by_option = np.full(len(vocabulary) + 1, NO_LEVEL_INDEX)  # the last is NO_OPTION_INDEX
    level_by_option[retained_options] = np.arange(len(retained_options))
    return [vocabulary[option] for option in retained_options], level_by_option[factor.options]


def _estimate_temperature_weight(
    answers: Answers, leave_one_out_log_odds: FloatArray, temperature_log_odds: FloatArray
) -> float:
    """Return the mean of the candidate weights, weighted by their leave-one-out likelihoods.

    The maximum-likelihood candidate would vary much more between samples.
    """
    sign, weight = np.where(answers.correct, -1, 1), scale_to_effective_size(answers.weight)
    blends = (
        leave_one_out_log_odds + candidate * (temperature_log_odds - leave_one_out_log_odds)
        for candidate in _TEMPERATURE_WEIGHT_GRID
    )
    log_loss = np.array([weight @ np.logaddexp(0, sign * log_odds) for log_odds in blends])
    return float(np.average(_TEMPERATURE_WEIGHT_GRID, weights=np.exp(log_loss.min() - log_loss)))
