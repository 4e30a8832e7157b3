"""The calibrator that the baselines serve: temperature scaling, then isotonic regression.

MLServer's virtualenv imports this module: keep it valid on Python 3.11, and free of Calibrant.
"""

import numpy as np
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression

from benchmarks.support.workloads import simulate_classifier

TEMPERATURE = 1.3
THRESHOLD = 0.95


def fit_isotonic():
    probabilities, labels = simulate_classifier(2000, 10, seed=0)
    scaled = softmax(np.log(probabilities + 1e-12) / TEMPERATURE, axis=1)
    model = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip")
    return model.fit(scaled.max(axis=1), scaled.argmax(axis=1) == labels)
