"""Predictions outside the known options are deferred, whatever their confidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.core.answers import UNNAMED_OPTION, Answers, AnswerShape
from calibrant.core.arrays import BoolArray


@dataclass(frozen=True, slots=True)
class KnownOptions:
    by_step_index: dict[int, frozenset[str]]  # A step with no entry accepts any option.

    @classmethod
    def from_options(
        cls,
        shape: AnswerShape,
        fitted_options: Sequence[Collection[str] | None],
        dataset_options: Collection[str] | None,
    ) -> Self:
        """Intersect each step's `fitted_options` with `dataset_options` at the last step."""
        known = {
            index: frozenset(options)
            for index, options in enumerate(fitted_options)
            if options is not None
        }
        if (allowed := get_allowed_options(shape, dataset_options)) is not None:
            last_index = len(shape) - 1
            known[last_index] = allowed & known.get(last_index, allowed)
        return cls(known)

    def find_unknown_predictions(self, answers: Answers) -> BoolArray | None:
        """Return an (n,) mask of the unknown predictions, or None if no option is unknown."""
        is_unknown = None
        for index, known in self.by_step_index.items():
            step = answers.steps[index]
            if not known.issuperset(step.vocabulary):
                is_unknown_option = np.array([name not in known for name in step.vocabulary])
                in_step = is_unknown_option[step.predicted_option]
                is_unknown = in_step if is_unknown is None else is_unknown | in_step
        return is_unknown


def get_allowed_options(
    shape: AnswerShape, dataset_options: Collection[str] | None
) -> frozenset[str] | None:
    """Return the last-step predictions that the dataset's options allow, or None for any."""
    if not dataset_options or shape[-1].kind.is_binary:
        return None
    return frozenset([*dataset_options, UNNAMED_OPTION])
