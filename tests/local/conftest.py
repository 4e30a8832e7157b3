import pytest

from calibrant import fit_calibrator
from tests.support.http import simulate_two_option_answers


@pytest.fixture(scope="session")
def calibrator():
    answers = simulate_two_option_answers(400)
    return fit_calibrator(answers, method="temperature", target_accuracy=0.95, options=["a", "b"])
