"""Temperature scaling (Guo et al. 2017): softmax(log(p) / T), with one temperature T per step."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers, Step
from calibrant.core.arrays import FloatArray, expand_rows
from calibrant.core.calibration.methods.base import Parameters, build_from_option_probabilities
from calibrant.core.calibration.numerics.competitors import CompetitorLogits
from calibrant.core.calibration.numerics.softmax import (
    apply_log_floor,
    compute_log_floor,
    compute_softmax,
)
from calibrant.core.calibration.numerics.temperature_mle import (
    LABEL_LOG_FLOOR,
    MAX_TEMPERATURE,
    MIN_TEMPERATURE,
    count_zero_probability_labels,
    estimate_temperatures,
)
from calibrant.core.fit_warnings import Notice

_CAUSE_BY_BOUND = {
    MIN_TEMPERATURE: "the step has too few incorrect answers to estimate it",
    MAX_TEMPERATURE: "the step's probabilities carry little information about the label",
}


class StepTemperature(NamedTuple):
    step_name: str
    temperature: float
    answer_count: int  # in this step's likelihood

    @property
    def is_at_bound(self) -> bool:
        return self.temperature in (MIN_TEMPERATURE, MAX_TEMPERATURE)


@dataclass(frozen=True, slots=True)
class Temperature:
    temperatures: tuple[StepTemperature, ...]
    log_floor: float  # replaces log(0)

    @classmethod
    def fit(cls, answers: Answers) -> Self:
        log_floor = compute_log_floor(answers)
        estimates = zip(answers.steps, estimate_temperatures(answers, log_floor), strict=True)
        temperatures = tuple(StepTemperature(step.name, *estimate) for step, estimate in estimates)
        return cls(temperatures, log_floor)

    @classmethod
    def load(cls, parameters: Parameters) -> Self:
        temperatures = tuple(
            StepTemperature(step["step"], step["temperature"], step["answers"])
            for step in parameters["temperatures"]
        )
        return cls(temperatures, parameters["log_floor"])

    def to_parameters(self) -> Parameters:
        return {
            "temperatures": [
                {"step": step_name, "temperature": temperature, "answers": answer_count}
                for step_name, temperature, answer_count in self.temperatures
            ],
            "log_floor": self.log_floor,
        }

    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        step_probabilities = tuple(
            self._scale_probabilities(step, fitted.temperature)
            for step, fitted in zip(answers.steps, self.temperatures, strict=True)
        )
        return build_from_option_probabilities(answers, step_probabilities, detail)

    def allocate_probabilities(
        self, answers: Answers, confidence: FloatArray
    ) -> tuple[FloatArray, ...]:
        """Return each step's ragged probabilities, with predictions that multiply to `confidence`.

        The steps divide the surprisal, -log(confidence), in the same proportions as under this
        model. So do the competitors within a step with its remaining probability.
        """
        steps = [
            (CompetitorLogits.from_step(step, self.log_floor), fitted.temperature)
            for step, fitted in zip(answers.steps, self.temperatures, strict=True)
        ]
        error_log_odds = [
            competitors.compute_error_log_odds((1 / temperature,))[0]
            for competitors, temperature in steps
        ]
        surprisals = [np.logaddexp(0, expand_rows(x)) + 1e-300 for x in error_log_odds]
        surprisal_sum = sum(surprisals)
        step_confidences = (confidence ** (surprisal / surprisal_sum) for surprisal in surprisals)
        return tuple(
            competitors.compute_probabilities(step_confidence, temperature)
            for (competitors, temperature), step_confidence in zip(
                steps, step_confidences, strict=True
            )
        )

    def _scale_probabilities(self, step: Step, temperature: float) -> FloatArray:
        listed, remainder = apply_log_floor(step, self.log_floor)
        return compute_softmax(listed / temperature, remainder / temperature, step.layout)

    def build_warnings(self, answers: Answers) -> list[Notice]:
        warnings = [
            Notice(
                "temperature_at_bound",
                f"The temperature of step {step.step_name!r} is at its bound of "
                f"{step.temperature:g}: {_CAUSE_BY_BOUND[step.temperature]}. "
                "Check the labels, add answers, or use `auto`.",
            )
            for step in self.temperatures
            if step.is_at_bound
        ]
        if zero_count := count_zero_probability_labels(answers):
            message = (
                f"In {zero_count:,} of {len(answers):,} answers the label has probability 0, which "
                f"the fit replaces with {math.exp(LABEL_LOG_FLOOR):g}. If possible, send unrounded "
                "probabilities and list more options."
            )
            warnings.append(Notice("labels_at_floor", message))
        return warnings
