"""Names are compared in NFC, including those that are stored in another form."""

import json
from unicodedata import normalize

import numpy as np
import pytest

from calibrant.core.calibration.fitting import fit_calibration
from calibrant.core.calibration.methods import load_model
from calibrant.parsing.answers import parse_answers
from calibrant.runtime.settings import Settings
from tests.parsing.helpers import decode_rows

COMPOSED, DECOMPOSED = (normalize(form, "reçu") for form in ("NFC", "NFD"))


def build_answers(option, label):
    """Return answers that are incorrect only when they predict `option`."""
    return [
        {
            "probabilities": {option: value, "other": 1 - value},
            "label": label if value > 0.5 and index % 3 else "other",
        }
        for index, value in enumerate(np.linspace(0.01, 0.99, 200).tolist())
    ]


@pytest.mark.parametrize(("option", "label"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_either_form_names_the_same_option(dataset, option, label):
    dataset.update_settings(options=[label, "other"])
    decision = dataset.decide({"id": "t", "probabilities": {option: 0.9, "other": 0.1}})
    assert decision["prediction"] == COMPOSED
    dataset.submit_labels([{"id": "t", "label": label}])
    assert dataset.get_record("t")["correct"] is True


@pytest.mark.parametrize("method", ["auto", "isotonic_per_option"])
def test_stored_model_with_decomposed_names_gives_the_same_confidence(method):
    answers = parse_answers(decode_rows(build_answers(DECOMPOSED, COMPOSED)), labelled=True)
    parameters = fit_calibration(answers, method).parameters
    encoded = json.dumps(parameters, ensure_ascii=False)
    assert COMPOSED in encoded
    stored_model = load_model(method, json.loads(normalize("NFD", encoded)))
    expected = load_model(method, parameters).apply(answers).confidence
    np.testing.assert_array_equal(stored_model.apply(answers).confidence, expected)


def test_both_forms_in_options_are_rejected_unless_stored(dataset):
    values = {"options": [COMPOSED, DECOMPOSED]}
    assert dataset.request("PUT", "", values).status_code == 422
    assert Settings.from_stored(values).options == [COMPOSED, COMPOSED]
