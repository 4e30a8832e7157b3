"""The calibrator that serves the threshold which a queue has certified."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.core.answers import Answers, concatenate_answers
from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.calibration.fitting import FitResult, compute_calibration_curve
from calibrant.core.calibration.methods import CalibrationModel, Method
from calibrant.core.evaluation.label_scores import compute_label_scores
from calibrant.core.evaluation.report import build_report, build_report_warnings
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.fit_warnings import Notice
from calibrant.core.labelling.inclusion import MIN_DENSITY, Inclusion, find_inclusion
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.labelling.raw_calibration import fit_raw_calibration
from calibrant.core.policies.streams.thresholds import UNLABELLED_SCORE
from calibrant.core.risk_control.sequential.stream import UNLABELLED, LabelStream
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials
from calibrant.errors import ConflictError
from calibrant.formatting import format_percent
from calibrant.runtime.labelling.pool import Pool

# Takes ascending positions in the pool, and whether to attach their labels.
type AnswerReader = Callable[[IntArray, bool], Answers]


class QueueFit(NamedTuple):
    method: Method
    result: FitResult


def fit_queue(pool: Pool, plan: QueuePlan, read_answers: AnswerReader) -> QueueFit:
    index, label_count = plan.best_index, int((plan.outcomes != UNLABELLED).sum())
    round_, ranking = pool.rounds[index], pool.rankings[index]
    stream = round_.build_stream(pool.order, plan.outcomes, index)  # for any policy
    if ranking is None:
        return QueueFit("smooth", _fit_raw_round(pool, plan, stream, label_count, read_answers))
    outcomes = OptionOutcomes.from_bytes(ranking.option_outcomes)
    model = ranking.load_model()
    stream = _add_shortlist_scores(stream, plan, model, read_answers)
    if plan.best.coverage:
        # The model's training answers are few, and would flatter it.
        order = replace(pool.order, is_design=pool.order.is_design | round_.is_excluded)
        stream_outcomes = np.where(order.is_design, UNLABELLED, plan.outcomes)
        inclusion = find_inclusion(
            order, stream.bins, stream_outcomes, stream.candidate_count, plan.best.assign_strata()
        )
        if len(inclusion.positions):
            outcomes = _estimate_outcomes(plan, inclusion, model, read_answers)
    result = FitResult(
        parameters=ranking.parameters,
        threshold_statistics=ThresholdStatistics.from_stream(stream, round_.cuts, label_count),
        option_outcomes=outcomes,
        report=ranking.report,
        warnings=ranking.warnings,
        curve=ranking.curve,
    )
    return QueueFit(ranking.method, result)


def find_sampled_labels(
    pool: Pool, outcomes: IntArray, strata: IntArray | None = None
) -> Inclusion:
    first_round = pool.rounds[0]
    return find_inclusion(pool.order, first_round.bins, outcomes, len(first_round.cuts), strata)


def _fit_raw_round(
    pool: Pool, plan: QueuePlan, stream: LabelStream, label_count: int, read_answers: AnswerReader
) -> FitResult:
    raw_cuts, strata = pool.rounds[0].cuts, plan.best.assign_strata()
    inclusion = find_sampled_labels(pool, plan.outcomes, strata)
    if not len(inclusion.positions):
        raise ConflictError(
            "nothing_to_fit",
            f"A fit needs labels for the queue's first {MIN_DENSITY} items; the pool has "
            f"{label_count:,} labels. Label the items that the queue lists, skipping none.",
        )
    last_bin = stream.bins[inclusion.is_covered].max()
    answers = read_answers(inclusion.positions, True)
    calibration = fit_raw_calibration(answers, raw_cuts, raw_cuts[last_bin])
    answers = replace(answers, weight=inclusion.weights)
    report = build_report(answers, calibration.out_of_fold)
    # Warnings about the ranking would mostly reflect the few, heavily weighted low labels.
    warnings = [
        warning
        for warning in build_report_warnings(answers, report)
        if warning.code != "confidence_does_not_rank"
    ]

    if not inclusion.is_covered.all():
        warnings = [
            _build_range_warning(inclusion, stream.bins <= last_bin, raw_cuts[last_bin]),
            *(item for item in warnings if item.code == "labels_not_among_options"),
        ]
    stream = _add_shortlist_scores(stream, plan, calibration.model, read_answers)
    return FitResult(
        parameters=calibration.model.to_parameters(),
        threshold_statistics=ThresholdStatistics.from_stream(stream, calibration.cuts, label_count),
        option_outcomes=_estimate_outcomes(plan, inclusion, calibration.model, read_answers),
        report=report,
        warnings=warnings,
        curve=compute_calibration_curve(answers, calibration.model),
    )


def _add_shortlist_scores(
    stream: LabelStream, plan: QueuePlan, model: CalibrationModel, read_answers: AnswerReader
) -> LabelStream:
    design = plan.order.find_design_positions()
    scores, is_labelled = np.full(len(design), UNLABELLED_SCORE), plan.outcomes[design] >= 0
    if is_labelled.any():
        answers = read_answers(design[is_labelled], True)
        scores[is_labelled] = compute_label_scores(answers, model.apply(answers))
    return replace(stream, shortlist_positions=design, shortlist_scores=scores)


def _estimate_outcomes(
    plan: QueuePlan, inclusion: Inclusion, model: CalibrationModel, read_answers: AnswerReader
) -> OptionOutcomes:
    """Return the sampled labels, weighted to represent the whole pool. Unlabelled design answers
    represent the bins that have too few labels, which are deferred.
    """
    design = plan.order.find_design_positions()
    uncovered = design[~inclusion.is_covered[design]]
    parts = [read_answers(inclusion.positions, True)]
    if len(uncovered):
        parts.append(read_answers(uncovered, False))
    weight = np.r_[inclusion.weights, np.full(len(uncovered), 1 / len(design))]
    if plan.best.coverage:
        # Post-stratification: the pool's share on each side of each threshold is known exactly.
        # A rule may have no sampled answer on one side, so the totals are matched afterwards.
        is_action = plan.best.find_actions()
        for cells in 2 * plan.best.assign_strata() + is_action, is_action:
            sampled_cells = cells[np.r_[inclusion.positions, uncovered]]
            for cell in np.unique(sampled_cells).tolist():
                mask = sampled_cells == cell
                weight[mask] = (cells == cell).mean() * (weight[mask] / weight[mask].sum())
    traffic = replace(concatenate_answers(parts), weight=weight)
    is_labelled = np.arange(len(traffic)) < len(inclusion.positions)
    trials = Trials(is_labelled, np.zeros_like(is_labelled), np.empty(0))
    return OptionOutcomes.from_answers(traffic, model.apply(traffic), trials)


def _build_range_warning(
    inclusion: Inclusion, is_in_range: BoolArray, lowest_confidence: float
) -> Notice:
    """`is_in_range` marks the answers with a raw confidence from `lowest_confidence`."""
    share_text = format_percent(float(inclusion.is_covered.mean()), 0)
    scope = (
        f"the most confident {share_text} of answers, with a raw confidence from "
        f"{lowest_confidence:.6g}"
        if np.array_equal(inclusion.is_covered, is_in_range)
        else f"{share_text} of answers: the most confident under each rule"
    )
    return Notice(
        "labels_cover_range",
        f"The labels cover {scope}. The report describes only those. A lower confidence is "
        "extrapolated, and is deferred.",
    )
