"""What the dashboard shows about a calibrator, beyond its view."""

from dataclasses import dataclass

from calibrant.core.answers import OutputKind
from calibrant.core.risk_control.forecast import LabelRange
from calibrant.core.risk_control.target import RiskTarget
from calibrant.runtime.raw_thresholds import RawThreshold, find_raw_thresholds
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.rows import CalibratorSampleRow
from calibrant.views.calibrators import CalibratorView


@dataclass(frozen=True)
class Explanation:
    output_kind: OutputKind  # of the last step
    raw_thresholds: list[RawThreshold] | None
    labels_needed: LabelRange | None  # as in the plan
    feature_names: tuple[str, ...]
    has_other_answers: bool  # whether the revision's active upload is not the fitted one


def explain_calibrator(
    database: Database, snapshots: SnapshotCache, name: str, view: CalibratorView
) -> Explanation:
    snapshot, threshold = snapshots.get_snapshot(name), view.threshold
    active = snapshot.active_calibrators.get(view.revision)
    if active and active.calibrator.version == view.version:
        calibrator = active.calibrator
    else:
        with database.begin_read() as connection:
            dataset = lookup.get_dataset(connection, name)
            calibrator = load_calibrator(connection, dataset, view.version, snapshot.settings)
    has_threshold = threshold.status == "ok"
    target = RiskTarget(threshold.target_accuracy, threshold.assurance)
    options = [row.option for row in view.acting.options]
    return Explanation(
        calibrator.shape[-1].kind,
        find_raw_thresholds(calibrator, threshold, options) if has_threshold else None,
        None if has_threshold else calibrator.evidence.forecast_labels_needed(target),
        calibrator.feature_names,
        is_fitted_on_other_upload(database, name, view),
    )


def is_fitted_on_other_upload(database: Database, name: str, view: CalibratorView) -> bool:
    """Return whether the calibrator was fitted on an upload other than the active one."""
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        revision = lookup.get_revision(connection, dataset, view.revision)
        sample = lookup.get_calibrator(connection, CalibratorSampleRow, dataset, view.version)
    return view.source == "answers" and sample.upload_id != revision.active_upload_id
