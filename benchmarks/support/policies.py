"""Fitting a policy on a sample, and applying it to a whole population."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.support.datasets import read_population
from calibrant.core.answers import Answers, Segments, concatenate_answers
from calibrant.core.calibration.cross_fitting import cross_fit
from calibrant.core.calibration.fitting import build_option_outcomes
from calibrant.core.calibration.folds import Folds
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.policies.metrics import judge_outcomes
from calibrant.core.risk_control.alpha_spending import append_look
from calibrant.core.sampling.design import SamplingDesign
from calibrant.runtime.settings import Settings

_WEAK_GROUP = {"segment_field": "model", "groups": {"weak": {"segments": ["weak"]}}}
WEAK_GROUP_POLICIES = {
    "One threshold": {},
    "Groups": _WEAK_GROUP,
    "Joint": _WEAK_GROUP | {"joint_assurance": True},
}


class PolicyFit(NamedTuple):
    """A default fit, for a first look. Any policy can be tried on it."""

    sample: Answers  # in the order of `sample_outcomes`
    sample_outcomes: OptionOutcomes
    population_outcomes: OptionOutcomes
    model: object

    @classmethod
    def from_sample(cls, sample, population):
        design = SamplingDesign.from_weights(sample.weight)
        folds = Folds.from_answers(sample, design.trial_probability)
        fit = cross_fit(folds)
        population_outcomes = OptionOutcomes.from_answers(population, fit.model.apply(population))
        sample_outcomes = build_option_outcomes(folds, fit, design)
        return cls(folds.answers, sample_outcomes, population_outcomes, fit.model)

    def apply_settings(self, **values):
        """Return the threshold, and the mask of the population's answers that are acted on."""
        settings, sample = Settings(**values), self.sample
        statistics = self.sample_outcomes.compute_threshold_statistics()
        evidence = PolicyEvidence.from_calibrator(
            replace(statistics, looks=append_look((), len(sample), shared_count=0)),
            lambda: self.sample_outcomes,
            sample.shape,
            sample.steps[-1].find_shared_options(),
            settings.build_policy_settings(sample.shape),
        )
        threshold = evidence.find_threshold(settings.risk_target)
        verdicts = judge_outcomes(threshold, self.population_outcomes, evidence.settings)
        return threshold, verdicts.is_action


def iter_fits(population, label_count, draw_count, rng):
    for rows in rng.integers(len(population), size=(draw_count, label_count)):
        yield PolicyFit.from_sample(population.take(rows), population)


def build_weak_segment_population(directory, rng):
    """Return answers, and a mask of the 15% that a weaker model gave: the segment `weak`."""
    strong, weak = (read_population(directory / f"banking77-two-step{s}") for s in ("", "-changed"))
    is_weak = rng.random(len(strong)) < 0.15
    parts = [strong.take(np.flatnonzero(~is_weak)), weak.take(np.flatnonzero(is_weak))]
    is_weak = np.sort(is_weak)
    segments = Segments(["strong", "weak"], is_weak.astype(int))
    return replace(concatenate_answers(parts), segments=segments), is_weak


def measure_weak_segment(is_action, correct, is_weak, alpha=0.02):
    """Return each segment's coverage, whether each exceeds `alpha`, and whether either does."""
    is_error, masks = is_action & ~correct, (is_weak, ~is_weak)
    misses = [is_error[mask].sum() > alpha * is_action[mask].sum() for mask in masks]
    return [*(is_action[mask].mean() for mask in masks), *misses, any(misses)]


def build_rare_positive_population(answers, prevalence, rng):
    """Drop the positives of binary `answers` at random, until they are `prevalence` of the rest."""
    is_positive = answers.steps[0].label == 1
    keep_probability = prevalence / (1 - prevalence) * (~is_positive).sum() / is_positive.sum()
    is_kept = ~is_positive | (rng.random(len(answers)) < keep_probability)
    return answers.take(is_kept.nonzero()[0])
