"""`calibrant decide`."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO

import click

from calibrant.cli import options
from calibrant.cli.output import (
    convert_to_json,
    print_column_mapping,
    print_csv,
    print_json,
    print_line,
)
from calibrant.cli.session import open_client
from calibrant.client.errors import SplitBatchWarning
from calibrant.formatting import format_count, format_percent
lazy from calibrant.runtime.decision import Decision

_CSV_FIELDS = (
    *("id", "prediction", "raw_confidence", "confidence", "decision", "reason"),
    *("threshold", "calibrator", "audit", "recorded"),
)
_OPTIONAL_FIELDS = ("score", "group", "candidates", "cause")


@click.command("decide")
@options.dataset_and_file_arguments
@options.revision_option
@options.risk_target_options
@click.option("--dry-run", is_flag=True, help="Record, audit and count nothing.")
@options.client_options
@options.file_options
def decide_answers(
    *,
    dataset: str,
    file: BinaryIO,
    as_json: bool,
    url: str,
    file_format: str | None,
    **query: Any,
) -> None:
    """Decide whether to act on or defer each answer.

    Writes CSV with one row per answer in FILE, in input order. Without --dry-run, the decisions
    count as live traffic, and those with an id are recorded. A large FILE is sent in batches.
    """
    with (
        open_client(url) as client,
        warnings.catch_warnings(record=True, action="always", category=SplitBatchWarning) as caught,
    ):
        decisions = client.decide_batch(dataset, file, file_format=file_format, **query)
    for warning in caught:
        print_line(f"Warning: {warning.message}", to_stderr=True)
    if as_json:
        print_json({"decisions": list(decisions), "columns": decisions.column_report})
        return
    optional_fields = [
        name for name in _OPTIONAL_FIELDS if any(getattr(d, name) is not None for d in decisions)
    ]
    print_csv((*_CSV_FIELDS, *optional_fields), map(convert_to_json, decisions))
    print_column_mapping(decisions.column_report, to_stderr=True)
    print_line(_format_summary(decisions), to_stderr=True)


def _format_summary(decisions: Sequence[Decision]) -> str:
    deferral_counts = Counter(row.reason for row in decisions if row.decision == "defer")
    acted_count = len(decisions) - deferral_counts.total()
    summary = f"Act on {format_count(acted_count)} of {format_count(len(decisions), 'answer')}"
    summary += f" ({format_percent(acted_count / len(decisions))})." if decisions else "."
    reasons = [f"{format_count(count)} {reason}" for reason, count in deferral_counts.most_common()]
    return f"{summary} Defer: {', '.join(reasons)}." if reasons else summary
