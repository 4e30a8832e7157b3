"""Datasets and their revisions."""

from dataclasses import dataclass
from datetime import datetime

from calibrant.core.policies.threshold import Threshold
from calibrant.runtime.settings import Settings
from calibrant.views.monitoring import Breach


@dataclass(frozen=True)
class RevisionView:
    revision: str
    answers: int
    pool: int  # unlabelled answers to choose labels from
    calibrator: int | None
    method: str | None
    threshold: Threshold | None
    breached: bool
    created_at: datetime
    breach: Breach | None = None


@dataclass(frozen=True)
class OptionList:
    """The settings that a client needs to parse a table as the service does."""

    options: list[str] | None
    segment_field: str | None = None
    feature_fields: list[str] | None = None
    positive_option: str | None = None


class DatasetView(Settings):
    name: str
    simulated: bool
    created_at: datetime
    revisions: list[RevisionView]
