"""The guarantee that a threshold must meet."""

from typing import NamedTuple


class RiskTarget(NamedTuple):
    """A minimum selective accuracy, and the confidence level at which it must hold."""

    accuracy: float  # 1 - alpha, in (0, 1)
    assurance: float  # 1 - delta, in [0, 1); 0 selects the empirical threshold, with no test

    @property
    def delta(self) -> float:
        """The significance level. It is capped at 0.5, about that of the empirical threshold."""
        return min(1 - self.assurance, 0.5)
