"""One confidence threshold for all answers."""

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray


class GlobalThresholdPolicy:
    def __init__(self, threshold: float | None) -> None:
        """A `threshold` of None defers every answer."""
        self._threshold = np.array(np.inf if threshold is None else threshold)

    def select_actions(self, confidence: FloatArray) -> BoolArray:
        """Return a mask, of the shape of the calibrated `confidence`, of the answers to act on."""
        return confidence >= self._threshold
