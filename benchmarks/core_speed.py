"""CPU time to fit temperature scaling and isotonic regression, in Calibrant and scikit-learn.

Both libraries get the same simulated answers, already in their native arrays, in alternating runs.
Each time is the minimum over the repeats. Cross-fitting and the report are excluded.
"""

import argparse
import time

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression

from benchmarks.support.tables import print_header, print_row
from calibrant.core.answers import (
    FLAT_STEP_NAME,
    UNLISTED_LABEL,
    UNNAMED_OPTION,
    Answers,
    LogProbabilities,
    OutputKind,
    Step,
)
from calibrant.core.arrays import get_uniform_layout
from calibrant.core.calibration.methods.isotonic import Isotonic
from calibrant.core.calibration.methods.temperature import Temperature


class PassthroughClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose input features are its logits."""

    def fit(self, logits, labels):
        self.classes_ = np.arange(logits.shape[1])
        return self

    def decision_function(self, logits):
        return logits

    def predict(self, logits):
        return logits.argmax(axis=1)


def build_single_step_answers(kind, vocabulary, log_probs, log_remainder, confidence, label):
    """Build `Answers` from `log_probs` of shape (answers, options), bypassing the parser."""
    answer_count, option_count = log_probs.shape
    predicted = log_probs.argmax(axis=1)
    layout, options = get_uniform_layout(answer_count, option_count)
    step = Step(
        name=FLAT_STEP_NAME,
        kind=kind,
        vocabulary=vocabulary,
        layout=layout,
        options=options,
        logs=LogProbabilities(log_probs.ravel(), log_remainder),
        predicted=predicted,
        confidence=confidence,
        label=label,
    )
    return Answers((step,), np.ones(answer_count), label == predicted)


def simulate_overconfident_answers(answer_count, option_count, rng):
    """Return answers whose true temperature is 1.5."""
    logits = rng.normal(scale=4, size=(answer_count, option_count))
    label = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    log_probs = log_softmax(1.5 * logits, axis=1)
    return build_single_step_answers(
        OutputKind.DISTRIBUTION,
        vocabulary=list(map(str, range(option_count))),
        log_probs=log_probs,
        log_remainder=np.full(answer_count, -np.inf),
        confidence=np.exp(log_probs.max(axis=1)),
        label=label,
    )


def prepare_temperature_fits(rng):
    """Return one function per library, each of which returns the fitted temperature."""
    answers = simulate_overconfident_answers(100_000, 77, rng)
    logits, label = answers.steps[0].log_probs.reshape(len(answers), -1), answers.steps[0].label
    single_split = [(np.arange(len(label)),) * 2]  # scikit-learn's fastest `cv` setting

    def fit_calibrant():
        return Temperature.fit(answers).temperatures[0].temperature

    def fit_sklearn():
        classifier = FrozenEstimator(PassthroughClassifier().fit(logits, label))
        model = CalibratedClassifierCV(classifier, method="temperature", cv=single_split)
        return 1 / model.fit(logits, label).calibrated_classifiers_[0].calibrators[0].beta_

    return fit_calibrant, fit_sklearn


def prepare_isotonic_fits(rng):
    """Return one function per library, each of which fits and then calibrates 100 answers."""
    confidence = rng.beta(5, 1, size=1_000_000)
    correct = rng.random(len(confidence)) < confidence**2
    answers = build_single_step_answers(
        OutputKind.CONFIDENCE,
        vocabulary=[UNNAMED_OPTION],
        log_probs=np.log(confidence)[:, None],
        log_remainder=np.log1p(-confidence),
        confidence=confidence,
        label=np.where(correct, 0, UNLISTED_LABEL),
    )
    subset = answers.take(np.arange(100))

    def fit_calibrant():
        return Isotonic.fit(answers).apply(subset).confidence

    def fit_sklearn():
        model = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip")
        return model.fit(confidence, correct).predict(subset.confidence)

    return fit_calibrant, fit_sklearn


CASES = {
    "Temperature, 100,000 x 77": prepare_temperature_fits,
    "Isotonic, 1,000,000": prepare_isotonic_fits,
}


def measure_cpu_time(fit):
    """Call `fit` and return (CPU seconds, its result)."""
    start = time.process_time()
    result = fit()
    return time.process_time() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeat_count = parser.parse_args().repeats

    print_header("Fit", "Calibrant, CPU ms", "scikit-learn, CPU ms", "Ratio")
    for name, prepare_fits in CASES.items():
        fits, durations = prepare_fits(np.random.default_rng(0)), []
        for _ in range(repeat_count):
            seconds, results = zip(*map(measure_cpu_time, fits), strict=True)
            np.testing.assert_allclose(*results, rtol=1e-6)
            durations.append(seconds)
        calibrant_ms, sklearn_ms = 1000 * np.min(durations, axis=0)
        speedup = sklearn_ms / calibrant_ms
        print_row(name, f"{calibrant_ms:.0f}", f"{sklearn_ms:.0f}", f"{speedup:.1f}x")


if __name__ == "__main__":
    main()
