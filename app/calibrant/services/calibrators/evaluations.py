"""Evaluating a calibrator on labelled answers, without storing them."""

from pydantic import Field

from calibrant.core.answers import concatenate_answers
from calibrant.core.risk_control.target import RiskTarget
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.labelled_chunks import build_empty_file_error, iter_labelled_chunks
from calibrant.runtime.settings import Settings, TargetQuery
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.services.spooling import SpooledBody
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.views.calibrators import Evaluation, ThresholdView
from calibrant.views.evaluations import build_evaluation


class EvaluationQuery(TargetQuery):
    calibrator: int | None = Field(
        default=None, ge=1, lt=2**31, description="A version to use instead of the active one."
    )


def evaluate_calibrator(
    runner: ProcessRunner,
    snapshots: SnapshotCache,
    name: str,
    query: EvaluationQuery,
    body: SpooledBody,
) -> Evaluation:
    dataset = snapshots.get_fresh_snapshot(name)
    if query.calibrator is None:
        calibrator = dataset.get_active_calibrator(query.revision_name).calibrator
    else:
        with runner.database.begin_read() as connection:
            dataset_row = lookup.get_dataset(connection, name)
            calibrator = load_calibrator(
                connection, dataset_row, query.calibrator, dataset.settings
            )
        lookup.require_calibrator_revision(query.revision, calibrator.revision, calibrator.version)
    target = query.resolve_target(dataset.settings)
    return body.run_job(runner, _evaluate_file, calibrator, dataset.settings, target, body)


def _evaluate_file(
    _database: Database,
    calibrator: Calibrator,
    settings: Settings,
    target: RiskTarget,
    body: SpooledBody,
) -> Evaluation:
    parsing = settings.build_parsing_settings(calibrator.feature_names)
    file = body.open_labelled_file(parsing)
    with file.locate_errors():
        parts = [chunk.answers for chunk in iter_labelled_chunks(file, parsing, calibrator.shape)]
    if not parts:
        raise build_empty_file_error()
    threshold = calibrator.evidence.find_threshold(target)
    view = ThresholdView.from_threshold(threshold, calibrator.version)
    answers = concatenate_answers(parts)
    return build_evaluation(calibrator, view, answers, settings.options, file.columns)
