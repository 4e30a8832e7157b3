"""One side of a comparison: a revision's labelled answers, and its calibrator's results on them."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from sqlalchemy import Connection

from calibrant.core.answers import Answers
from calibrant.core.arrays import IntArray
from calibrant.core.evaluation.metrics import compute_weighted_mean
from calibrant.core.evaluation.report import Metrics, compute_metrics
from calibrant.core.policies.policy import Policy
from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.sampling.fingerprints import Fingerprints, compute_row_fingerprints
from calibrant.errors import ConflictError
from calibrant.parsing.schema import Answer
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.engine import Scorer
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.incidents import clear_incident
from calibrant.services.calibrators.calibration_set import SampleScope, read_calibration_set
from calibrant.services.calibrators.lineage import load_fingerprints
from calibrant.services.calibrators.pool_sample import PoolSample, find_pool_sample
from calibrant.services.snapshots.loading import load_calibrator
from calibrant.services.uploads.outcomes import Outcomes
from calibrant.storage import lookup
from calibrant.storage.queries import decisions
from calibrant.storage.rows import CalibratorReportRow, CalibratorSampleRow, DatasetRow, RevisionRow
from calibrant.views.calibrators import ThresholdView
from calibrant.views.comparison import Side


@dataclass(frozen=True)
class ComparedRevision:
    connection: Connection
    dataset: DatasetRow
    revision: RevisionRow
    active: CalibratorReportRow | None
    scope: SampleScope
    outcomes: Outcomes
    pool_sample: PoolSample | None  # if `outcomes` are the labels of its queue

    @classmethod
    def from_name(cls, connection: Connection, dataset: DatasetRow, name: str) -> Self:
        revision = lookup.get_revision(connection, dataset, name)
        active = None
        if version := revision.active_version:
            active = lookup.get_calibrator(connection, CalibratorReportRow, dataset, version)
        if active and active.breached_at:
            # The audits of an incident do not represent the revision, so use the earlier answers.
            last_seq = decisions.get_last_seq(connection, revision.id)
            revision = clear_incident(revision, active.breached_at, last_seq)
        scope = SampleScope.from_revision(connection, revision)
        outcomes = scope.read_outcomes(connection, scope.read_audits(connection, revision).labelled)
        pool_sample = None
        if not scope.upload:
            pool_sample = find_pool_sample(connection, dataset, name, len(outcomes.ids))
        outcomes = pool_sample.outcomes if pool_sample else outcomes
        if not outcomes.ids:
            raise ConflictError(
                "nothing_to_compare", f"Revision {name!r} has no labelled answers. Upload some."
            )
        return cls(connection, dataset, revision, active, scope, outcomes, pool_sample)

    def summarize_rows(self, rows: IntArray, target: RiskTarget) -> Side:
        """Measure this revision on `rows`, which are indices into `outcomes`."""
        outcomes, version = self.outcomes, self.revision.active_version
        raw = compute_metrics(
            outcomes.raw_confidence[rows], outcomes.correct[rows], outcomes.weight[rows]
        )
        if not self.active or not version:
            return Side(self.revision.name, raw.answers, raw.accuracy, raw)
        settings = Settings.from_stored(self.dataset.settings)
        calibrator = load_calibrator(self.connection, self.dataset, version, settings)
        threshold = calibrator.evidence.find_threshold(target)
        if len(rows) == len(outcomes.ids) and self._is_fitted_sample(version):
            calibrated: Metrics | None = msgspec.convert(self.active.report["calibrated"], Metrics)
            coverage = threshold.coverage or 0.0
        else:
            calibrated, coverage = self._apply_calibrator(calibrator, threshold, settings, rows)
        if self.pool_sample and calibrated and calibrator.evidence.statistics.stream:
            coverage = threshold.coverage or 0.0  # of the whole pool, so it has no sampling error
        is_breached = self.active.breached_at is not None
        return Side(
            self.revision.name,
            raw.answers,
            raw.accuracy,
            raw,
            calibrator=version,
            calibrated=calibrated,
            threshold=ThresholdView.from_threshold(threshold, version),
            coverage=0.0 if is_breached and settings.on_breach == "defer" else coverage,
            breached=is_breached,
        )

    def _is_fitted_sample(self, version: int) -> bool:
        """Return whether the calibrator's stored out-of-fold results are for exactly these rows."""
        row = lookup.get_calibrator(self.connection, CalibratorSampleRow, self.dataset, version)
        outcomes = self.outcomes
        values = compute_row_fingerprints(outcomes.ids, outcomes.raw_confidence, outcomes.correct)
        return row.answers == len(values) and np.array_equal(
            Fingerprints.from_rows(values).values, load_fingerprints(self.connection, row).values
        )

    def _read_answers(self, answer_type: type[Answer]) -> tuple[Answers | None, list[object]]:
        """Return the labelled answers, if there are any, and their ids."""
        if self.pool_sample:
            return self.pool_sample.read_answers(self.connection, answer_type), self.outcomes.ids
        sample, _ = read_calibration_set(self.connection, self.revision, self.scope, answer_type)
        return (sample.answers, sample.ids) if sample else (None, [])

    def _apply_calibrator(
        self, calibrator: Calibrator, threshold: Threshold, settings: Settings, rows: IntArray
    ) -> tuple[Metrics | None, float]:
        """Return the calibrated metrics and the coverage on `rows`."""
        answer_type = settings.build_parsing_settings(calibrator.feature_names).answer_type
        answers, ids = self._read_answers(answer_type)
        if answers is None or answers.shape != calibrator.shape:
            return None, 0.0  # The calibrator would reject every one of these answers.
        if len(rows) < len(self.outcomes.ids):
            compared_ids = {self.outcomes.ids[index] for index in rows.tolist()}
            answers = answers.take(np.flatnonzero([id_ in compared_ids for id_ in ids]))
        if not len(answers):
            return None, 0.0
        scored = Scorer(calibrator, settings.options).score_answers(answers)
        correct = scored.calibrated.compute_correctness(answers)
        is_action = scored.select_actions(Policy(threshold))
        return (
            compute_metrics(scored.calibrated.confidence, correct, answers.weight),
            compute_weighted_mean(is_action, answers.weight),
        )
