"""Labels that arrive after their answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LabelsMatched:
    """`unknown` ids have no decision yet. Their labels are kept, and applied when it arrives."""

    matched: int
    unknown: list[str]
