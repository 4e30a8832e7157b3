"""Warnings about a fit or a report. docs/report.md explains each code."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning about a fit or its input data. The fit still succeeds."""

    code: str  # stable and machine-readable
    message: str  # human-readable cause and remedy
