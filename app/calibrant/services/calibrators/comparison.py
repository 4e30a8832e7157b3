"""Comparing the accuracy and coverage of two revisions."""

from itertools import count

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from calibrant.core.arrays import IntArray
from calibrant.core.evaluation.comparison import (
    estimate_paired_difference,
    estimate_unpaired_difference,
)
from calibrant.formatting import format_percent
from calibrant.runtime.settings import Assurance, RevisionName, Settings, TargetAccuracy
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.calibrators.compared_revision import ComparedRevision
from calibrant.services.uploads.outcomes import Outcomes
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.views.comparison import Comparison, Side, Verdict

_MAX_LISTED_IDS = 1_000
# Of the smaller revision's answers. With fewer pairs, the unpaired estimate is more informative.
_MIN_PAIRED_FRACTION = 0.5
_VERDICT_PHRASES: dict[Verdict, str] = {
    "better": "higher",
    "worse": "lower",
    "no_clear_difference": "not clearly different",
}


class ComparisonQuery(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    before: RevisionName = Field(description="The revision in use.")
    after: RevisionName = Field(description="The revision that might replace it.")
    target_accuracy: TargetAccuracy | None = None
    assurance: Assurance | None = None


def compare_revisions(runner: ProcessRunner, name: str, query: ComparisonQuery) -> Comparison:
    runner.database.require_available()
    return runner.run(_build_comparison, name, query)


def _build_comparison(database: Database, name: str, query: ComparisonQuery) -> Comparison:
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        old_revision = ComparedRevision.from_name(connection, dataset, query.before)
        new_revision = ComparedRevision.from_name(connection, dataset, query.after)
        old, new = old_revision.outcomes, new_revision.outcomes
        shared_ids, old_rows, new_rows = _match_ids(old, new)
        was_correct, is_correct = old.correct[old_rows], new.correct[new_rows]
        is_paired = np.array_equal(old.weight[old_rows], new.weight[new_rows]) and (
            len(shared_ids) >= _MIN_PAIRED_FRACTION * min(len(old.ids), len(new.ids))
        )
        if is_paired:
            estimate = estimate_paired_difference(was_correct, is_correct, old.weight[old_rows])
        else:
            estimate = estimate_unpaired_difference(
                old.correct, new.correct, old.weight, new.weight
            )
            old_rows, new_rows = np.arange(len(old.ids)), np.arange(len(new.ids))
        settings = Settings.from_stored(dataset.settings)
        target = settings.override_target(query.target_accuracy, query.assurance)
        before = old_revision.summarize_rows(old_rows, target)
        after = new_revision.summarize_rows(new_rows, target)

    fixed_indices = np.flatnonzero(is_correct & ~was_correct)
    broken_indices = np.flatnonzero(was_correct & ~is_correct)
    lower, upper = estimate.interval
    verdict: Verdict = "better" if lower > 0 else "worse" if upper < 0 else "no_clear_difference"
    blocker = _describe_switch_blocker(before, after, verdict)

    difference = estimate.difference or 0.0
    message = (
        f"Accuracy is {_VERDICT_PHRASES[verdict]}: {100 * difference:+.1f} points "
        f"(95% interval {100 * lower:+.1f} to {100 * upper:+.1f})."
    )
    if before.breached:
        message += (
            f" Revision {before.revision!r} is breached, so it no longer meets the target, and its "
            "accuracy here may be out of date."
        )
    coverage_difference = None
    if before.coverage is not None and after.coverage is not None:
        coverage_difference = after.coverage - before.coverage
        message += (
            f" Coverage goes from {format_percent(before.coverage, 0)} "
            f"to {format_percent(after.coverage, 0)}."
        )
    return Comparison(
        verdict=verdict,
        may_switch=blocker is None,
        message=f"{message} {blocker or 'You may switch: the new revision meets the target.'}",
        before=before,
        after=after,
        shared_ids=len(shared_ids),
        paired=is_paired,
        accuracy_difference=difference,
        accuracy_difference_interval=estimate.interval,
        coverage_difference=coverage_difference,
        fixed=len(fixed_indices),
        broken=len(broken_indices),
        fixed_ids=[shared_ids[index] for index in fixed_indices[:_MAX_LISTED_IDS].tolist()],
        broken_ids=[shared_ids[index] for index in broken_indices[:_MAX_LISTED_IDS].tolist()],
    )


def _describe_switch_blocker(before: Side, after: Side, verdict: Verdict) -> str | None:
    if after.threshold is None:
        return (
            "Do not switch yet: the new revision has no calibrator, so it would defer everything."
        )
    if after.threshold.status != "ok":
        return f"Do not switch yet. {after.threshold.message}"
    if after.calibrated is None:
        return "Do not switch yet: the new revision's calibrator predates its answers. Refit it."
    if after.breached:
        return "Do not switch: the new revision's calibrator is breached."
    if verdict == "worse" and not before.breached:
        return "Switching is not advised, though the new revision's actions would meet the target."
    return None


def _match_ids(old: Outcomes, new: Outcomes) -> tuple[list[str], IntArray, IntArray]:
    """Return the ids that both have, and their row indices in each."""
    old_indices, new_indices = (dict(zip(side.ids, count())) for side in (old, new))
    new_indices.pop(None, None)
    shared_ids = list(filter(new_indices.__contains__, old_indices))
    return (
        shared_ids,
        np.fromiter(map(old_indices.get, shared_ids), np.int64),
        np.fromiter(map(new_indices.get, shared_ids), np.int64),
    )
