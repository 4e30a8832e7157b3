"""Conversion of a matrix of outputs, from NumPy or JSON, to `Answers`, with no object per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.core.answers import FLAT_STEP_NAME, Answers, AnswerShape, OutputKind, StepShape
from calibrant.core.arrays import FloatArray
from calibrant.errors import CalibrantError, build_input_error
from calibrant.parsing.answers import KIND_BY_FIELD, build_shape_error
from calibrant.parsing.json_decoding import offset_error_row
from calibrant.parsing.steps import parse_distribution_matrix, parse_scalar_step

type NumericArray = NDArray[np.floating[Any] | np.integer[Any]]


@dataclass(frozen=True, slots=True)
class UniformAnswers:
    """n answers that each set only `field`, with the same options in the same order."""

    field: str
    options: Sequence[str] | None  # None if each row is a list, or one number
    values: FloatArray  # (n, k) for a distribution, and otherwise (n,)

    @classmethod
    def from_matrix(cls, matrix: NumericArray, shape: AnswerShape | None) -> Self:
        """A row of an (n, k) matrix is a list of `probabilities`.

        An (n,) array holds the confidences, scores or margins that `shape` expects.
        """
        kind = get_scalar_kind(shape) if matrix.ndim == 1 else OutputKind.DISTRIBUTION
        return cls(kind.value, None, np.ascontiguousarray(matrix, dtype=np.float64))

    def __len__(self) -> int:
        return len(self.values)


def validate_matrix(matrix: ArrayLike) -> NumericArray:
    """Return `matrix` as an array of real numbers of shape (n, k) or (n,), with n at least 1."""
    if np.ma.is_masked(matrix):  # `np.asarray` would expose the masked values.
        raise build_input_error("The matrix must have no masked values.")
    values = np.asarray(matrix)
    if values.dtype.kind not in "fiu":
        raise build_input_error(f"The matrix must hold real numbers; got dtype {values.dtype}.")
    if values.ndim not in (1, 2) or len(values) == 0:
        raise build_input_error(
            "The matrix must have the shape (answers, options) or (answers,), with at least one "
            f"answer; got {values.shape}."
        )
    return values


def get_scalar_kind(shape: AnswerShape | None) -> OutputKind:
    """Return the kind of output that an (n,) array holds for a calibrator of `shape`."""
    if shape and shape[0].kind is not OutputKind.DISTRIBUTION:
        return shape[0].kind
    return OutputKind.SCORE


def parse_uniform_answers(
    rows: UniformAnswers,
    *,
    options: Sequence[str] | None = None,
    shape: AnswerShape | None = None,
    first_row: int = 0,
) -> Answers:
    """Return what `parse_answers` returns for the same unlabelled rows."""
    step_shape = StepShape(FLAT_STEP_NAME, KIND_BY_FIELD[rows.field])
    try:
        if shape and shape != (step_shape,):
            raise build_shape_error(shape, 0, rows.field)
        if step_shape.kind is OutputKind.DISTRIBUTION:
            names = rows.options or options
            step = parse_distribution_matrix(rows.values, rows.field, step_shape, names)
        else:
            step = parse_scalar_step(rows.values, step_shape, {}, "")
    except CalibrantError as error:
        raise offset_error_row(error, first_row) from None
    return Answers.from_unlabelled_steps((step,))
