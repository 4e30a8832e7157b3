"""Whether the active calibrator should stay in use after its sample has grown."""

from sqlalchemy import Connection

from calibrant.core.calibration.methods import get_feature_names, load_model
from calibrant.core.evaluation.metrics import compute_weighted_mean
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.metrics import is_policy_contradicted
from calibrant.core.policies.policy import Policy
from calibrant.core.sampling.fingerprints import Fingerprints
from calibrant.runtime.engine import Scorer
from calibrant.runtime.settings import Settings
from calibrant.services.calibrators.calibration_set import CalibrationSet
from calibrant.services.calibrators.lineage import load_fingerprints
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.storage import lookup
from calibrant.storage.rows import CalibratorModelRow, CalibratorSampleRow, DatasetRow

# A growing sample can lose a few rows: an audit replaces the uploaded answer that has its id.
_MIN_RETAINED_FRACTION = 0.95


def needs_removed_feature(
    connection: Connection, dataset: DatasetRow, version: int, settings: Settings
) -> bool:
    """Such a calibrator defers every answer once the traffic stops sending that feature."""
    row = lookup.get_calibrator(connection, CalibratorModelRow, dataset, version)
    fitted_features = get_feature_names(load_model(row.method, row.parameters))
    return not set(fitted_features).issubset(settings.feature_fields or ())


def measure_incumbent_coverage(
    connection: Connection,
    dataset: DatasetRow,
    version: int,
    sample: CalibrationSet,
    settings: Settings,
) -> float | None:
    """Return the coverage that a refit on `sample` must reach to replace calibrator `version`.

    Return None if there is nothing to protect: `sample` is not its own sample plus new rows, or it
    has no threshold, or it is breached, or the new rows count against its threshold.
    """
    row = lookup.get_calibrator(connection, CalibratorSampleRow, dataset, version)
    if row.breached_at is not None or row.answers >= len(sample.answers):
        return None
    own_rows = load_fingerprints(connection, row)
    if not _retains_rows(Fingerprints.from_rows(sample.row_fingerprints), own_rows):
        return None
    calibrator = load_calibrator(connection, dataset, version, settings)
    threshold = calibrator.evidence.find_threshold(settings.risk_target)
    if threshold.coverage is None or calibrator.shape != sample.answers.shape:
        return None

    answers = sample.answers
    scored = Scorer(calibrator, settings.options).score_answers(answers)
    verdicts = scored.apply_policy(Policy(threshold))
    outcomes = OptionOutcomes.from_answers(calibrator.name_options(answers), scored.calibrated)
    is_new = ~own_rows.find_members(sample.row_fingerprints)
    if is_policy_contradicted(threshold, outcomes, verdicts, is_new):
        return None
    return max(threshold.coverage, compute_weighted_mean(verdicts.is_action, answers.weight))


def _retains_rows(sample: Fingerprints, earlier: Fingerprints) -> bool:
    """Return whether `sample` has nearly all rows of `earlier`, and changes no outcome of one."""
    retained = earlier.values[sample.find_members(earlier.values)]
    return (
        len(retained) >= _MIN_RETAINED_FRACTION * len(earlier.values)
        and sample.measure_overlap(Fingerprints.from_rows(retained)).is_subset
    )
