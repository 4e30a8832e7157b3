"""CPU time to calibrate one answer and a matrix in process, in Calibrant and scikit-learn.

Both libraries are fitted on the same simulated answers, and are timed in alternating runs. Each
time is the minimum over the repeats. scikit-learn wraps a classifier that returns its input, so
only calibration is timed. Calibrant also validates its input and decides.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression

import calibrant
from benchmarks.support.tables import print_header, print_row

FIT_ANSWER_COUNT = 3_000
SINGLE_CALL_COUNT = 100  # per timed run
MAX_MATRIX_ENTRIES = 10_000_000

# `auto` has no counterpart, so it is compared with every method of scikit-learn.
METHOD_PAIRS = [
    ("platt", "sigmoid"),
    ("isotonic", "isotonic"),
    ("isotonic_per_option", "isotonic"),
    ("temperature", "temperature"),
    ("auto", "sigmoid"),
    ("auto", "isotonic"),
    ("auto", "temperature"),
]


class ProbabilityPassthrough(ClassifierMixin, BaseEstimator):
    """A classifier whose input features are its probabilities."""

    def fit(self, probabilities, labels):
        self.classes_ = np.arange(probabilities.shape[1])
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def simulate_probabilities(answer_count, option_count, rng):
    """Return (n, k) probabilities whose true temperature is 1.5, and (n,) labels."""
    logits = rng.normal(scale=3, size=(answer_count, option_count))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(1.5 * logits, axis=1), labels


def generate_cases(matrix, rng):
    """Yield (Calibrant's method, baseline name, calibrator, baseline, answer, input array)."""
    probabilities, labels = simulate_probabilities(FIT_ANSWER_COUNT, matrix.shape[1], rng)
    answers = [
        {"probabilities": values, "label": label}
        for values, label in zip(probabilities.tolist(), labels.tolist(), strict=True)
    ]
    calibrators = {
        method: calibrant.fit_calibrator(answers, method=method) for method in dict(METHOD_PAIRS)
    }
    classifier = FrozenEstimator(ProbabilityPassthrough().fit(probabilities, labels))
    single_split = [(np.arange(len(labels)),) * 2]
    answer = {"probabilities": matrix[0].tolist()}
    for method, baseline_method in METHOD_PAIRS:
        model = CalibratedClassifierCV(classifier, method=baseline_method, cv=single_split)
        predict = model.fit(probabilities, labels).predict_proba
        name = f"CalibratedClassifierCV, {baseline_method}"
        yield method, name, calibrators[method], predict, answer, matrix

    confidence, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    regression = IsotonicRegression(out_of_bounds="clip").fit(confidence, is_correct)

    def predict_top_label(values):
        return values.argmax(axis=1), regression.predict(values.max(axis=1))

    name = "IsotonicRegression, row maxima"
    yield "isotonic", name, calibrators["isotonic"], predict_top_label, answer, matrix

    answers = [
        {"confidence": value, "correct": correct}
        for value, correct in zip(confidence.tolist(), is_correct.tolist(), strict=True)
    ]
    calibrator, values = calibrant.fit_calibrator(answers, method="isotonic"), matrix.max(axis=1)
    name, answer = "IsotonicRegression, confidences", {"confidence": values[0].item()}
    yield "isotonic", name, calibrator, regression.predict, answer, values


def measure_min_cpu_seconds(operations, call_count, repeat_count):
    """Return the minimum CPU time per call of each of `operations`, which alternate."""
    durations = np.empty((repeat_count, len(operations)))
    for repeat_index in range(repeat_count):
        for index, operation in enumerate(operations):
            start = time.process_time()
            for _ in range(call_count):
                operation()
            durations[repeat_index, index] = time.process_time() - start
    return durations.min(axis=0) / call_count


def measure_peak_bytes(operation):
    tracemalloc.start()
    try:
        operation()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def format_comparison(durations):
    calibrant_time, baseline_time = durations
    return f"{calibrant_time:.0f} / {baseline_time:.0f}", f"{baseline_time / calibrant_time:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--options", type=int, nargs="+", default=[10, 2])
    parser.add_argument("--rows", type=int, default=1_000_000, help="maximum rows of a matrix")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    print("Each pair of values is Calibrant / scikit-learn. Memory is a multiple of the input.\n")
    titles = "One answer, µs", "Speedup", "Array, ms", "Speedup", "Peak memory"
    print_header("Array", "Method", "scikit-learn", *titles)
    for option_count in arguments.options:
        rng = np.random.default_rng(0)
        row_count = min(arguments.rows, MAX_MATRIX_ENTRIES // option_count)
        matrix, _ = simulate_probabilities(row_count, option_count, rng)
        for method, name, calibrator, predict, answer, values in generate_cases(matrix, rng):
            single = partial(calibrator.decide, answer), partial(predict, values[:1])
            batch = partial(calibrator.decide_batch, values), partial(predict, values)
            single_seconds = measure_min_cpu_seconds(single, SINGLE_CALL_COUNT, arguments.repeats)
            batch_seconds = measure_min_cpu_seconds(batch, 1, arguments.repeats)
            print_row(
                " x ".join(f"{size:,}" for size in values.shape),
                method,
                name,
                *format_comparison(1e6 * single_seconds),
                *format_comparison(1e3 * batch_seconds),
                " / ".join(f"{measure_peak_bytes(call) / values.nbytes:.1f}" for call in batch),
            )


if __name__ == "__main__":
    main()
