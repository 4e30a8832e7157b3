"""Fits for the threshold benchmarks.

Each takes a labelled sample and a population, and returns the sample's threshold statistics and
the calibrated population.
"""

from dataclasses import replace

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.calibration.cross_fitting import cross_fit
from calibrant.core.calibration.fitting import build_option_outcomes
from calibrant.core.calibration.folds import Folds
from calibrant.core.risk_control.alpha_spending import append_look
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials
from calibrant.core.sampling.design import SamplingDesign

type FitResult = tuple[ThresholdStatistics, CalibratedAnswers]


def fit_default(
    sample: Answers, population: Answers, design=None, allowed_options=None
) -> FitResult:
    """Fit as the service does by default, for a first look. Only the report is omitted."""
    design = design or SamplingDesign.from_weights(sample.weight, population.weight.max())
    folds = Folds.from_answers(sample, design.trial_probability)
    fit = cross_fit(folds)
    outcomes = build_option_outcomes(folds, fit, design)
    statistics = outcomes.compute_threshold_statistics(allowed_options)
    return _mark_first_look(statistics), fit.model.apply(population)


def fit_raw_confidence(sample: Answers, population: Answers) -> FitResult:
    """Skip calibration, to evaluate threshold selection in isolation."""
    folds = Folds.from_answers(sample)
    sample = folds.answers
    is_trial = folds.thinning_draw < sample.weight / population.weight.max()
    statistics = ThresholdStatistics.from_answers(
        sample.confidence,
        sample.correct,
        sample.weight,
        Trials(is_trial, folds.is_copy, np.empty(0)),
    )
    uncalibrated = CalibratedAnswers(population.confidence, population.steps[-1].predicted)
    return _mark_first_look(statistics), uncalibrated


def _mark_first_look(statistics: ThresholdStatistics) -> ThresholdStatistics:
    return replace(statistics, looks=append_look((), statistics.labels, shared_count=0))
