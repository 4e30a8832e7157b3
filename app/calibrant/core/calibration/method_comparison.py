"""The out-of-fold comparison of `auto` with the baseline methods, stored with its parameters."""

from dataclasses import replace

from calibrant.core.answers import Answers
from calibrant.core.calibration.cross_fitting import CrossFitResult, cross_fit
from calibrant.core.calibration.folds import Folds
from calibrant.core.calibration.methods import Method
from calibrant.core.calibration.methods.auto import Auto
from calibrant.core.calibration.methods.base import Parameters
from calibrant.core.calibration.methods.feature_model import FeatureModel
from calibrant.core.evaluation.metrics import (
    Ranking,
    compute_brier_score,
    compute_ece,
    compute_log_loss,
)
from calibrant.formatting import format_percent

BASELINE_METHODS: tuple[Method, ...] = ("temperature", "platt", "isotonic", "smooth")
AUTO_MODEL_NAME = "blend"  # the stored name of `auto` in the comparison
NO_FEATURES_NAME = "blend without features"


def compare_with_baselines(model: Auto, folds: Folds, result: CrossFitResult) -> Parameters:
    """Return the model (`chosen`), a summary (`why`) and each method's metrics (`tried`)."""
    answers = folds.answers
    baseline_metrics = [
        _compute_metrics(method, answers, cross_fit(folds, method)) for method in BASELINE_METHODS
    ]
    auto_metrics = _compute_metrics(AUTO_MODEL_NAME, answers, result)
    best_baseline = min(baseline_metrics, key=lambda metrics: metrics["brier"])
    summary = (
        f"{model.describe_terms()} Its out-of-fold Brier score is "
        f"{auto_metrics['brier']:.4f}, against {best_baseline['brier']:.4f} for the best "
        f"baseline, {best_baseline['method']}."
    )
    if best_baseline["brier"] < auto_metrics["brier"]:
        summary += (
            " The blend is kept, because the best method often differs between "
            f"samples. You can fit `{best_baseline['method']}` by name."
        )
    tried = [auto_metrics, *baseline_metrics]
    if model.feature_model:
        plain_folds = replace(folds, answers=replace(answers, features=None))
        tried.append(_compute_metrics(NO_FEATURES_NAME, answers, cross_fit(plain_folds)))
        summary += (
            f" Without the features, the blend's is {tried[-1]['brier']:.4f}. Alone, each feature "
            f"lowers the log loss by: {_describe_effects(model.feature_model)}."
        )
    return {"chosen": AUTO_MODEL_NAME, "why": summary, "tried": tried}


def _describe_effects(model: FeatureModel) -> str:
    return "; ".join(
        f"{effect.name} {format_percent(max(effect.log_loss_reduction, 0), 1)}"
        + ("" if effect.used else " (not used)")
        for effect in sorted(model.effects, key=lambda effect: -effect.log_loss_reduction)
    )


def _compute_metrics(method_name: str, answers: Answers, result: CrossFitResult) -> Parameters:
    confidence, correct = result.out_of_fold.confidence, result.certifying_correct
    weight = answers.weight / answers.weight.max()
    ranking = Ranking.from_answers(result.compute_ranking_confidence(), correct, weight)
    return {
        "method": method_name,
        "brier": compute_brier_score(confidence, correct, weight),
        "log_loss": compute_log_loss(confidence, correct, weight),
        "ece": compute_ece(confidence, correct, weight),
        "auroc": ranking.estimate_auroc()[0],
        "distinct_confidences": len(ranking.confidence),
        "largest_tie": ranking.largest_tie,
    }
