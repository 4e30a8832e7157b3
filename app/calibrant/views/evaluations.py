"""Evaluating a calibrator on labelled answers."""

from calibrant.core.answers import Answers
from calibrant.core.evaluation.report import build_report
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.metrics import measure_policy
from calibrant.core.policies.policy import Policy
from calibrant.dataclass_fields import get_field_values
from calibrant.parsing.files import ColumnReport
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.engine import Scorer
from calibrant.views.calibrators import Evaluation, ThresholdView


def build_evaluation(
    calibrator: Calibrator,
    threshold: ThresholdView,
    answers: Answers,
    options: list[str] | None,
    columns: ColumnReport | None,
) -> Evaluation:
    scored = Scorer(calibrator, options).score_answers(answers)
    outcomes = OptionOutcomes.from_answers(calibrator.name_options(answers), scored.calibrated)
    verdicts = scored.apply_policy(Policy(threshold))
    acting = measure_policy(threshold, outcomes, verdicts, calibrator.evidence.pair)
    report = build_report(answers, scored.calibrated)
    return Evaluation(
        **get_field_values(acting),
        calibrator=calibrator.version,
        revision=calibrator.revision,
        threshold=threshold,
        raw=report.raw,
        calibrated=report.calibrated,
        columns=columns,
    )
