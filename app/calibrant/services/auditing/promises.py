"""Storing the guarantees that were made for a decision, and reading them back with its label."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from calibrant.core.monitoring.guarantees import Guarantee, Promise, iter_promises
from calibrant.core.monitoring.losses import AuditOutcomes
from calibrant.core.policies.threshold import Threshold
from calibrant.storage.rows import DecisionRow, MonitoredAuditRow

_decode_json = msgspec.json.Decoder(Promise).decode
_EMPTY_PROMISE = Promise(is_action=False, group=None, option=None, guarantees=())


class PromiseColumns(NamedTuple):
    """A decision's columns. A policy without rules sets only `promised`."""

    promised: float | None = None
    promise: str | None = None
    rule_group: str | None = None
    rule_option: str | None = None


def encode_promises(threshold: Threshold | None) -> list[PromiseColumns]:
    """Return a table indexed by 2 * rule index + `is_action`. NO_RULE indexes the last pair."""
    if threshold is None:
        return [PromiseColumns()] * 2
    if not threshold.rules:
        return [PromiseColumns(), PromiseColumns(threshold.target_accuracy)]
    return [*map(_encode_promise, iter_promises(threshold)), PromiseColumns(), PromiseColumns()]


@lru_cache(maxsize=4_096)
def decode_promise(promised: float | None, promise: str | None) -> Promise:
    if promise is not None:
        return _decode_json(promise)
    if promised is None:
        return _EMPTY_PROMISE
    return _EMPTY_PROMISE._replace(is_action=True, guarantees=(Guarantee("accuracy", promised),))


def build_outcomes(audits: Sequence[MonitoredAuditRow | DecisionRow]) -> AuditOutcomes:
    indices_by_key: dict[tuple[float | None, str | None], int] = {}
    indices = [
        indices_by_key.setdefault((audit.promised, audit.promise), len(indices_by_key))
        for audit in audits
    ]
    return AuditOutcomes(
        [decode_promise(*key) for key in indices_by_key],
        np.array(indices, np.int64),
        is_labelled=np.array([audit.correct is not None for audit in audits], bool),
        is_incorrect=np.array([audit.correct is False for audit in audits], bool),
    )


def _encode_promise(promise: Promise) -> PromiseColumns:
    if not promise.guarantees:
        return PromiseColumns()
    target = next((g.target for g in promise.guarantees if g.is_selective), None)
    encoded = msgspec.json.encode(promise).decode()
    return PromiseColumns(target, encoded, promise.group, promise.option)
