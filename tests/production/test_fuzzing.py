import json
from typing import get_args

import numpy as np
from hypothesis import given, reject, seed, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import Method, UnsupportedMethodError, load_model
from calibrant.core.risk_control.forecast import build_plan
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from calibrant.core.sampling.design import SamplingDesign
from calibrant.core.sampling.fingerprints import Fingerprints, compute_row_fingerprints
from calibrant.errors import CalibrantError
from tests.production.fuzzing import fuzz_api
from tests.support.answers import build_answers
from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess


def test_generated_requests_get_documented_responses_without_server_errors(tmp_path):
    with ServerProcess(tmp_path, command=OVERRIDDEN_CLI_COMMAND) as server:
        result = fuzz_api(server, examples=15, seed=0, fitted=True)
    assert result.returncode == 0, result.stdout + result.stderr


OPTION, PROBABILITY = st.sampled_from("abc"), st.floats(0, 1)
WEIGHT_FIELD = {"weight": st.floats(1e-9, 1e9)}


def build_step_strategy(field, values, **extra_fields):
    distribution = st.dictionaries(OPTION, values, min_size=2 if field == "logits" else 1)
    return st.fixed_dictionaries({field: distribution, "label": OPTION, **extra_fields})


ANSWER_STRATEGIES = [
    build_step_strategy("logits", st.floats(-1e300, 1e300)),
    build_step_strategy("logprobs", st.floats(-1e5, -1.1), **WEIGHT_FIELD),
    st.fixed_dictionaries(
        {"confidence": PROBABILITY, "correct": st.booleans()}, optional=WEIGHT_FIELD
    ),
    st.fixed_dictionaries({"score": PROBABILITY, "label": st.integers(0, 2)}),
    st.fixed_dictionaries({"margin": st.floats(-1e15, 1e15), "label": st.booleans()}),
    st.fixed_dictionaries(
        {
            "steps": st.tuples(
                *(
                    build_step_strategy("probabilities", st.floats(0, 1 / 3), name=st.just(name))
                    for name in ("g", "i")
                )
            )
        }
    ),
]


@given(
    st.one_of(st.lists(answer, min_size=2, max_size=8) for answer in ANSWER_STRATEGIES),
    st.sampled_from(get_args(Method)),
    st.floats(0, 1, exclude_min=True, exclude_max=True),
    st.floats(0, 1, exclude_max=True),
)
def test_fit_and_confidence_are_finite_for_valid_answers(rows, method, target_accuracy, assurance):
    try:
        answers = build_answers(rows)
        fitted = fit_calibration(answers.take(np.arange(1, len(rows))), method)
    except CalibrantError, UnsupportedMethodError:
        reject()
    threshold = find_threshold(fitted.threshold_statistics, RiskTarget(target_accuracy, assurance))
    json.dumps(to_builtins([fitted.parameters, fitted.report, threshold]), allow_nan=False)
    calibrated = load_model(method, fitted.parameters).apply(answers, detail=True)
    for values in (calibrated.confidence, *(calibrated.probabilities or ())):
        assert ((values >= 0) & (values <= 1)).all()


@seed(0)
@settings(max_examples=settings().max_examples // 10)
@given(
    st.one_of(st.lists(answer, min_size=1, max_size=24) for answer in ANSWER_STRATEGIES),
    st.sampled_from(["auto", "temperature", "isotonic"]),
    st.sampled_from([0, 0.5, 1]),
    st.none() | st.frozensets(OPTION),
    st.data(),
)
def test_threshold_and_plan_are_finite_for_any_sampling_design(
    rows, method, trial_probability, allowed_options, data
):
    try:
        answers = build_answers(rows * data.draw(st.integers(1, 3), label="copy_count"))
    except CalibrantError:
        reject()
    design = SamplingDesign(
        np.full(len(answers), trial_probability),
        data.draw(st.sampled_from([None, answers.take(np.arange(1))]), label="unlabelled"),
        np.array(data.draw(st.lists(PROBABILITY, max_size=2), label="unlabelled_raw_confidence")),
    )
    outcomes = fit_calibration(answers, method, design=design).option_outcomes
    statistics, target = (
        outcomes.compute_threshold_statistics(allowed_options),
        RiskTarget(0.6, 0.8),
    )
    results = [find_threshold(statistics, target), build_plan(statistics, target)]
    json.dumps(to_builtins(results), allow_nan=False)
    hashes = compute_row_fingerprints([None] * len(answers), answers.confidence, answers.correct)
    fingerprints = Fingerprints.from_rows(hashes)
    assert fingerprints.measure_overlap(fingerprints) == (len(answers), True)
