"""Tables of a policy's rules, and of its results on labelled answers."""

from collections.abc import Sequence

from calibrant.cli.output import MISSING_VALUE, format_optional_percent, print_line, print_table
from calibrant.formatting import format_count, format_exact_percent, format_percent
lazy from calibrant.core.evaluation.selective_metrics import Acting, SubsetActing
lazy from calibrant.core.policies.summary import format_rule, has_sides
lazy from calibrant.core.policies.threshold import Threshold
lazy from calibrant.views.calibrators import CalibratorView

_MAX_LISTED_SUBSETS = 20


def print_threshold(calibrator: CalibratorView) -> None:
    threshold, name = calibrator.threshold, f"Calibrator {calibrator.version}"
    if calibrator.breached:
        print_line(f"{name} is breached, so its guarantee does not hold.")
        return
    if threshold.threshold is None:
        print_line(f"{name} has no threshold, so it defers every answer.")
    elif len(threshold.rules) <= 1:
        print_line(f"{name} acts from a calibrated confidence of {threshold.threshold:.6g}.")
    else:
        print_line(f"{name} has a threshold on the calibrated confidence for each rule:")
        _print_rules(threshold)
    print_line(threshold.message)
    if threshold.shortlist:
        print_line(threshold.shortlist.message)


def print_breakdown(acting: Acting) -> None:
    """Print the figures that only some policies and datasets have."""
    _print_subsets("group", acting.groups)
    _print_subsets("segment", acting.segments)
    if confusion := acting.confusion:
        positive, negative = confusion.positive_option, confusion.negative_option
        rows = [
            [f"label {name}", *map(format_count, (row.flagged, row.cleared, row.deferred))]
            for name, row in [(positive, confusion.positives), (negative, confusion.negatives)]
        ]
        print_table([["", f"acted on as {positive}", f"acted on as {negative}", "deferred"], *rows])
        precision, recall = (
            "undefined" if value is None else format_percent(value)
            for value in (confusion.precision, confusion.recall)
        )
        print_line(
            f"For {positive}, precision is {precision} and recall {recall}. Always giving the "
            f"commoner label would be {format_percent(confusion.majority_accuracy)} right."
        )
    if acting.overall_accuracy is not None:
        print_line(f"Overall accuracy is {format_percent(acting.overall_accuracy)}.")
    if acting.shortlist_coverage is not None:
        coverage = format_percent(acting.shortlist_coverage)
        print_line(f"Shortlists hold the label for {coverage} of the deferred answers.")


def _print_rules(threshold: Threshold) -> None:
    rows = [
        [
            format_rule(rule, has_sides=has_sides(threshold)),
            format_count(rule.answers),
            format_exact_percent(rule.target_accuracy),
            MISSING_VALUE if rule.threshold is None else f"{rule.threshold:.6g}",
            format_percent(rule.coverage or 0),
        ]
        for rule in threshold.rules
    ]
    print_table([["", "answers", "target", "threshold", "coverage"], *rows])


def _print_subsets(kind: str, subsets: Sequence[SubsetActing]) -> None:
    rows = [
        [row.name, format_count(row.answers)]
        + [format_optional_percent(value) for value in (row.coverage, row.accuracy)]
        for row in subsets[:_MAX_LISTED_SUBSETS]
    ]
    if rows:
        print_table([[kind, "answers", "coverage", "accuracy of actions"], *rows])
    if omitted_count := len(subsets) - len(rows):
        print_line(f"Use --json for {format_count(omitted_count, f'more {kind}')}.")
