"""Turns decisions into the rows and counts to store, and samples the audits."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import repeat
from typing import NamedTuple

import msgspec
import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.policies.policy import Policy
from calibrant.parsing.ground_truth import clear_labels
from calibrant.runtime.decision import Decision
from calibrant.runtime.engine import DecisionBatch
from calibrant.runtime.matrix import DecisionColumns
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.promises import PromiseColumns, encode_promises
from calibrant.services.decisions.counters import AnonymousTraffic
from calibrant.storage.rows import NewDecisionRow

_encode_json = msgspec.json.Encoder().encode

# The retried ids that were already audits, or None if the records were not stored.
type WriteResult = Collection[str] | None


class RevisionKey(NamedTuple):
    dataset_id: int
    dataset_name: str
    revision_name: str
    revision_id: int | None  # None if the revision does not exist yet


class PendingBatch(msgspec.Struct, gc=False):
    """Decisions that await the result of storing their `records`."""

    decisions: list[Decision]
    records: list[NewDecisionRow]  # of the decisions that have an id
    anonymous: AnonymousTraffic  # the other decisions
    columns: DecisionColumns | None = None  # in place of `decisions`, for uniform rows

    def apply_write_result(self, result: WriteResult) -> None:
        if result is None:
            for decision in self.decisions:
                decision.recorded = decision.audit = False
        elif result:
            for decision in self.decisions:
                decision.audit |= decision.recorded and decision.id in result


@dataclass(frozen=True)
class RecordBuilder:
    settings: Settings
    audit_salt: bytes
    dataset_policy: Policy  # for the dataset's settings, whatever the query's target
    defers_all: bool  # Then every recorded decision is an audit.

    def build_records(self, batch: DecisionBatch) -> tuple[list[NewDecisionRow], AnonymousTraffic]:
        """Return the rows of the decisions that have an id, and the traffic of the others.

        It sets `recorded` and `audit` on the decisions that have an id.
        """
        raw_confidence, is_action = batch.answers.confidence, batch.is_action
        records = []
        is_anonymous = [row.id is None for row in batch.rows]
        if False in is_anonymous:
            records, mask = self._build_rows(batch), np.array(is_anonymous)
            raw_confidence, is_action = raw_confidence[mask], is_action[mask]
        return records, AnonymousTraffic(raw_confidence, is_action.tolist().count(True))

    def _build_rows(self, batch: DecisionBatch) -> list[NewDecisionRow]:
        records, now, is_binary = [], time.time(), batch.answers.is_binary
        chains: Iterable[str | None] = (
            _encode_chains(batch.answers) if batch.rows[0].steps else repeat(None)
        )
        if is_binary and self.settings.positive_option:  # A later label may use these names.
            chains = repeat(_encode_json(batch.answers.steps[0].vocabulary).decode())
        promises = self._select_promises(batch)
        columns = batch.rows, batch.decisions, batch.answers.confidence.tolist(), promises
        for row, decision, raw_confidence, promise, chain in zip(*columns, chains, strict=False):
            if decision.id is None:
                continue
            decision.recorded = True
            decision.audit = self.defers_all or self._is_sampled_for_audit(decision.id)
            encoded_answer = _encode_json(clear_labels(row))
            records.append(
                NewDecisionRow(
                    decision.id,
                    encoded_answer.decode(),
                    int.from_bytes(blake2b(encoded_answer, digest_size=7).digest()),
                    is_binary,
                    chain,
                    _encode_json(decision).decode(),
                    decision.calibrator or 0,
                    raw_confidence,
                    *promise,
                    decision.decision == "act",
                    now,
                    self.defers_all,
                    decision.audit,
                )
            )
        return records

    def _select_promises(self, batch: DecisionBatch) -> Iterable[PromiseColumns]:
        if not batch.scored:
            return repeat(PromiseColumns())
        is_action, rules = batch.scored.apply_policy(self.dataset_policy)
        indices = 2 * rules.indices + is_action if rules else is_action
        return map(self._promise_table.__getitem__, indices.tolist())

    @cached_property
    def _promise_table(self) -> list[PromiseColumns]:
        return encode_promises(self.dataset_policy.threshold)

    def _is_sampled_for_audit(self, answer_id: str) -> bool:
        """Use a keyed hash of the id: stable across replicas, and independent of the answer."""
        digest = blake2b(answer_id.encode(), digest_size=6, key=self.audit_salt).digest()
        return int.from_bytes(digest) < self.settings.audit_rate * 2**48


def _encode_chains(answers: Answers) -> list[str]:
    """Return each answer's (step name, prediction) pairs as JSON."""
    pairs_by_step = [
        [(step.name, step.vocabulary[index] or None) for index in step.predicted_option.tolist()]
        for step in answers.steps
    ]
    return [_encode_json(chain).decode() for chain in zip(*pairs_by_step, strict=True)]
