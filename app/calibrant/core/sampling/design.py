"""Which rows of a calibration set are trials in the binomial tests."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.arrays import FloatArray


@dataclass(frozen=True, slots=True)
class SamplingDesign:
    # (n,) Each row becomes a trial with this probability: its weight over the largest weight in the
    # traffic. This rejection sampling leaves independent draws from the traffic.
    trial_probability: FloatArray
    # Sampled answers that have no label. They may be errors, so the tests count them as errors.
    unlabelled: Answers | None = None
    # The same, for those of which only the raw confidence is known.
    unlabelled_raw_confidence: FloatArray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def from_weights(cls, weight: FloatArray, max_weight: float | None = None) -> Self:
        return cls(weight / (max_weight or weight.max()))
