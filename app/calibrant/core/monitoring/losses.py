"""Audits as the losses of one guarantee: values in [0, 1] whose mean is at most 1 - target.

An unlabelled audit is given the outcome that is best for the guarantee. The detector's statistic
is therefore never above its value with every label, whichever audits people choose to label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.monitoring.guarantees import Guarantee, Promise


@dataclass(frozen=True, slots=True, eq=False)
class LossSeries:
    """The audits that one guarantee covers, in decision order. Each array has shape (m,)."""

    rows: IntArray  # indices into the `AuditOutcomes`
    is_labelled: BoolArray
    is_exposed: BoolArray  # an action that counts against the guarantee if it is incorrect
    is_trial: BoolArray  # false for an audit that counts as a true negative
    is_error: BoolArray
    losses: FloatArray

    def select(self, mask: BoolArray) -> Self:
        return type(self)(
            self.rows[mask],
            self.is_labelled[mask],
            self.is_exposed[mask],
            self.is_trial[mask],
            self.is_error[mask],
            self.losses[mask],
        )


@dataclass(frozen=True, slots=True, eq=False)
class AuditOutcomes:
    """Audits in decision order. Each array has shape (n,)."""

    promises: Sequence[Promise]  # distinct
    promise_indices: IntArray
    is_labelled: BoolArray
    is_incorrect: BoolArray

    @property
    def is_action(self) -> BoolArray:
        return self._expand_mask([promise.is_action for promise in self.promises])

    def build_series(self, guarantee: Guarantee) -> LossSeries:
        """Return the audits for which `guarantee`, or a stricter form of it, was made."""
        is_covered = [any(g.implies(guarantee) for g in p.guarantees) for p in self.promises]
        rows = np.flatnonzero(self._expand_mask(is_covered))
        is_labelled, is_incorrect = self.is_labelled[rows], self.is_incorrect[rows]
        is_exposed, is_trial = self.is_action[rows], np.ones(len(rows), bool)
        if guarantee.kind == "recall":
            predicts_positive = self._expand_mask(
                [promise.option == guarantee.option for promise in self.promises]
            )[rows]
            is_exposed &= ~predicts_positive
            is_trial = np.where(is_labelled, predicts_positive != is_incorrect, ~is_exposed)
        is_error = is_exposed & is_incorrect
        losses = np.where(is_exposed, is_error, 1 - guarantee.fallback_accuracy)
        return LossSeries(rows, is_labelled, is_exposed, is_trial, is_error, losses)

    def _expand_mask(self, values: list[bool]) -> BoolArray:
        mask: BoolArray = np.array(values, bool)[self.promise_indices]
        return mask
