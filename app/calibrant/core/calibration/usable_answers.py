"""The rows and features of a calibration set that a method can use."""

from dataclasses import replace

import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.calibration.methods import Method, UnsupportedMethodError
from calibrant.core.fit_warnings import Notice
from calibrant.core.sampling.design import SamplingDesign


def select_usable_answers(
    answers: Answers, design: SamplingDesign, method: Method
) -> tuple[Answers, SamplingDesign, list[Notice]]:
    """For `auto`, exclude the answers that lack a feature. For other methods, drop the features.

    A decision that lacks a feature is deferred, so such answers say nothing about the actions.
    """
    if answers.features is None:
        return answers, design, []
    if method != "auto":
        message = f"The method {method!r} ignores `feature_fields`. Fit `auto` to use them."
        return replace(answers, features=None), design, [Notice("features_ignored", message)]
    is_missing = np.isnan(answers.features.values)
    rows = np.flatnonzero(~is_missing.any(axis=0))
    if len(rows) == len(answers):
        return answers, design, []
    counts = zip(answers.features.names, is_missing.sum(axis=1).tolist(), strict=True)
    summary = ", ".join(f"{name!r} is missing in {count:,}" for name, count in counts if count)
    if not len(rows):
        raise UnsupportedMethodError(
            f"No labelled answer has every field of `feature_fields` ({summary})."
        )
    message = (
        f"{len(answers) - len(rows):,} of {len(answers):,} labelled answers lack a feature "
        f"({summary}), and were excluded. Such answers are deferred, so the coverage is a share "
        "of those that have every feature."
    )
    design = replace(design, trial_probability=design.trial_probability[rows])
    return answers.take(rows), design, [Notice("answers_lack_features", message)]
