"""Limits on the number of revisions in a dataset."""

from collections.abc import Sequence

from calibrant import limits
from calibrant.errors import LimitExceededError


def can_create_empty_revision(is_in_use: Sequence[bool]) -> bool:
    """Return whether a decision may create a revision.

    `is_in_use` says, for each existing revision, whether it has answers or a calibrator.
    """
    return (
        len(is_in_use) < limits.MAX_REVISIONS
        and is_in_use.count(False) < limits.MAX_EMPTY_REVISIONS
    )


def check_empty_revision_limit(is_in_use: Sequence[bool]) -> None:
    if not can_create_empty_revision(is_in_use):
        raise LimitExceededError(
            "too_many_revisions",
            f"A dataset is limited to {limits.MAX_REVISIONS:,} revisions, and to "
            f"{limits.MAX_EMPTY_REVISIONS} with neither answers nor a calibrator. Use one revision "
            "per prompt, or delete some.",
        )


def check_revision_limit(revision_count: int) -> None:
    if revision_count >= limits.MAX_REVISIONS:
        raise LimitExceededError(
            "too_many_revisions",
            f"A dataset is limited to {limits.MAX_REVISIONS:,} revisions. Delete some old ones.",
        )
