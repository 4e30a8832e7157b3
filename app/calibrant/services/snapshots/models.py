"""One worker's view of a dataset. It is immutable, so a response never mixes two versions."""

from dataclasses import dataclass

from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control.target import RiskTarget
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.settings import Settings
from calibrant.storage import lookup
from calibrant.storage.breaches import BreachRecord


@dataclass(frozen=True)
class ActiveCalibrator:
    calibrator: Calibrator
    threshold: Threshold  # for the dataset's settings
    is_breached: bool
    breach: BreachRecord | None = None

    def get_threshold(self, target: RiskTarget) -> Threshold:
        if target == (self.threshold.target_accuracy, self.threshold.assurance):
            return self.threshold
        return self.calibrator.evidence.find_threshold(target)


@dataclass(frozen=True)
class RevisionSnapshot:
    id: int
    name: str
    answer_count: int
    pool_size: int
    created_at: float
    active: ActiveCalibrator | None


@dataclass(frozen=True, eq=False)
class DatasetSnapshot:
    id: int
    name: str
    stamp: str
    salt: str
    simulated: bool
    created_at: float
    settings: Settings
    revisions: dict[str, RevisionSnapshot]

    @property
    def active_calibrators(self) -> dict[str, ActiveCalibrator]:
        """By revision name."""
        return {r.name: r.active for r in self.revisions.values() if r.active}

    def get_active_calibrator(self, revision_name: str) -> ActiveCalibrator:
        revision = self.revisions.get(revision_name)
        if revision is None or revision.active is None:
            raise lookup.build_no_calibrator_error(revision_name, self.active_calibrators)
        return revision.active
