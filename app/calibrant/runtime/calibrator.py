"""A fitted calibrator in memory."""

from dataclasses import dataclass, replace

from calibrant.core.answers import Answers, AnswerShape
from calibrant.core.calibration.fitting import FitResult
from calibrant.core.calibration.methods import CalibrationModel, get_feature_names
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.risk_control.alpha_spending import Looks
from calibrant.runtime.settings import Settings


@dataclass(frozen=True)
class Calibrator:
    version: int
    revision: str
    method: str
    model: CalibrationModel
    shape: AnswerShape
    options_by_step: list[list[str] | None]  # None unless all fitted answers listed the same
    confidence_histogram: list[int]  # of the fitted answers' raw confidence
    evidence: PolicyEvidence

    @property
    def feature_names(self) -> tuple[str, ...]:
        return get_feature_names(self.model)

    def name_options(self, answers: Answers) -> Answers:
        """Return `answers` with the option names that the policy uses."""
        return answers.name_binary_options(self.evidence.settings.binary_options)


def build_fit_evidence(
    answers: Answers, result: FitResult, settings: Settings, looks: Looks
) -> PolicyEvidence:
    """`result` is the fit to `answers`, and `looks` ends with that fit."""
    return PolicyEvidence.from_calibrator(
        replace(result.threshold_statistics, looks=looks),
        lambda: result.option_outcomes,
        answers.shape,
        answers.steps[-1].find_shared_options(),
        settings.build_policy_settings(answers.shape),
    )
