"""Terminal and CSV output. Untrusted text is escaped against control sequences and formulas."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import click
lazy import msgspec

from calibrant.formatting import format_count, format_percent
lazy from calibrant.core.evaluation.report import Metrics
lazy from calibrant.parsing.files import ColumnReport

MISSING_VALUE = "-"

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a spreadsheet would start a formula. Many split cells at a semicolon, even inside quotes.
_FORMULA_START = re.compile(
    r"""(?:^|(?<=;))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])(?!-[0-9]+$)"""
)
_MAX_LISTED_COLUMNS = 8


def escape_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_line(text: str = "", *, to_stderr: bool = False) -> None:
    click.echo(escape_unprintable(text), err=to_stderr)


def convert_to_json(result: object) -> Any:
    """Return a client's result as the JSON value that the service sent."""
    return msgspec.to_builtins(result, enc_hook=dict)  # `dict` converts a pydantic model.


def print_json(result: object) -> None:
    click.echo(json.dumps(convert_to_json(result)))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    escaped_rows = [[escape_unprintable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*escaped_rows, strict=True)]
    for row in escaped_rows:
        print_line("  " + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


def print_csv(fields: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([_format_csv_cell(row.get(field)) for field in fields] for row in rows)
    click.echo(buffer.getvalue().encode(), nl=False)


def _format_csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    return _FORMULA_START.sub("'", escape_unprintable(value)) if isinstance(value, str) else value


def print_column_mapping(columns: ColumnReport | None, *, to_stderr: bool = False) -> None:
    """Print the field that the service read from each column. `columns` is None for JSON input."""
    if not columns:
        return
    mappings = [
        header if header == field else f"{header} as {field}"
        for header, field in columns.read.items()
    ]
    source = f" of sheet {columns.sheet}" if columns.sheet else ""
    if columns.encoding and not columns.encoding.startswith(("utf", "ascii")):
        source = f" (in {columns.encoding})"
    print_line(f"Columns{source}: {_format_column_list(mappings)}.", to_stderr=to_stderr)
    if columns.ignored:
        print_line(f"Ignored: {_format_column_list(columns.ignored)}.", to_stderr=to_stderr)


def _format_column_list(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_COLUMNS
    suffix = f" and {format_count(omitted_count)} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_COLUMNS]) + suffix


def print_metrics(metrics_by_heading: Mapping[str, Metrics], *extra_rows: Sequence[object]) -> None:
    """Print a table with one row per metric and one column per heading."""
    metric_rows = [
        [label, *map(format_value, map(attrgetter(field), metrics_by_heading.values()))]
        for label, field, format_value in (
            ("accuracy", "accuracy", format_optional_percent),
            ("mean confidence", "mean_confidence", format_optional_percent),
            ("calibration error", "ece", _format_optional_score),
            ("Brier score", "brier", _format_optional_score),
            ("AUROC", "auroc", _format_optional_score),
        )
    ]
    print_line()
    print_table([["", *metrics_by_heading], *metric_rows, *extra_rows])
    print_line()


def format_optional_percent(proportion: float | None) -> str:
    return MISSING_VALUE if proportion is None else format_percent(proportion)


def _format_optional_score(score: float | None) -> str:
    return MISSING_VALUE if score is None else f"{score:.3f}"


def format_estimate(proportion: float, interval: Sequence[float] | None) -> str:
    """Format `proportion` as a percentage, with its 95% confidence interval if there is one."""
    bounds = f" (95% interval {' to '.join(map(format_percent, interval))})" if interval else ""
    return format_percent(proportion) + bounds
