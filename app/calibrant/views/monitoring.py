"""A revision's status on live traffic."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from calibrant.core.evaluation.intervals import Interval
from calibrant.core.monitoring.drift import Drift
from calibrant.core.monitoring.guarantees import Guarantee, GuaranteeKind, describe_guarantee


@dataclass(frozen=True)
class Period:
    """One hour or day. `accuracy` is that of audited actions, or null if most lack a label."""

    start: datetime
    decisions: int
    acted: int
    coverage: float | None
    audits: int
    labelled: int
    accuracy: float | None
    accuracy_interval: Interval | None


MonitorStatus = Literal[
    "no_data", "ok", "unmonitored", "drift", "at_risk", "not_acting", "breached"
]
GuaranteeStatus = Literal["no_data", "ok", "unmonitored", "at_risk", "not_acting", "breached"]


@dataclass(frozen=True)
class _GuaranteeFields:
    kind: GuaranteeKind
    target: float
    group: str | None
    option: str | None  # the prediction; for `recall`, the positive option
    fallback_accuracy: float
    is_default: bool  # whether it is the recall that protects a rare option by default
    description: str


@dataclass(frozen=True)
class Breach(_GuaranteeFields):
    """The guarantee that was breached, with the target that it had then."""

    @classmethod
    def from_guarantee(cls, guarantee: Guarantee) -> Self:
        return cls(*guarantee, describe_guarantee(guarantee))


@dataclass(frozen=True)
class GuaranteeHealth(_GuaranteeFields):
    """One guarantee of the current settings, over the monitor's `window`."""

    status: GuaranteeStatus
    monitored: bool
    audits: int  # that it covers
    labelled: int
    errors: int  # incorrect actions; for `recall`, missed positives
    sample_size: int  # the labelled actions behind `estimate`; for `recall`, the positives
    estimate: float | None
    interval: Interval | None  # 95%, anytime-valid


@dataclass(frozen=True)
class MonitorWindow:
    """The recent audits, acted on or deferred, behind `accuracy` and `guarantees`."""

    start: datetime
    end: datetime
    audits: int
    labelled: int


@dataclass(frozen=True)
class ActiveTraffic:
    """The decisions since the active calibrator was activated."""

    since: datetime
    decisions: int
    acted: int
    coverage: float | None


@dataclass(frozen=True)
class CalibratorHealth:
    """Covers the active calibrator and those that share its detector, over `window`."""

    status: MonitorStatus
    message: str
    calibrator: int | None = None
    threshold: float | None = None
    breached_at: datetime | None = None
    audited_actions: int = 0
    labelled_actions: int = 0  # that form a random sample
    accuracy: float | None = None
    accuracy_interval: Interval | None = None  # 95%, anytime-valid
    drift: Drift | None = None
    labels_needed: int | None = None  # an estimate of how many more would give a threshold
    monitored: bool = True  # false if too few audits are labelled, whatever the status
    breach: Breach | None = None
    guarantees: tuple[GuaranteeHealth, ...] = ()
    window: MonitorWindow | None = None


@dataclass(frozen=True, kw_only=True)
class Monitor(CalibratorHealth):
    """The status of the active calibrator, and counts over the revision's lifetime."""

    revision: str
    target_accuracy: float
    decisions: int
    acted: int
    coverage: float | None
    audits: int
    labelled: int
    response_rate: float | None
    response_rate_acted: float | None
    response_rate_deferred: float | None
    period: Literal["hour", "day"]
    history: list[Period]
    since: datetime | None = None  # the hour of the first decision
    active: ActiveTraffic | None = None
