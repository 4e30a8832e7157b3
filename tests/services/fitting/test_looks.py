import numpy as np
import pytest

from tests.services.samples import assign_new_ids, decide_and_label, fit_temperature
from tests.support.http import simulate_two_option_answers

ANSWERS = simulate_two_option_answers(1000)
MORE_ANSWERS = simulate_two_option_answers(300, seed=1)


def simulate_coarse_answers(seed):
    rng = np.random.default_rng(seed)
    confidences = rng.choice([0.6, 0.7, 0.8, 0.9, 0.95, 0.99], 800).tolist()
    return [{"confidence": value, "correct": rng.random() < value} for value in confidences]


def test_unchanged_sample_repeats_its_result_and_look(dataset):
    first = fit_temperature(dataset, ANSWERS)
    for answers in (None, ANSWERS, ANSWERS[::-1], assign_new_ids(ANSWERS)):
        refit = fit_temperature(dataset, answers)
        assert (refit["look"], refit["active"]) == (1, True)
        assert refit["parameters"] == first["parameters"]
        assert refit["threshold"] == first["threshold"] | {"calibrator": refit["version"]}


def test_each_kind_of_growth_is_one_further_look(dataset):
    dataset.update_settings(audit_rate=1)
    fit_temperature(dataset, ANSWERS)
    dataset.upload(MORE_ANSWERS[:100], "POST")
    assert [fit_temperature(dataset)["look"] for _ in range(2)] == [2, 2]
    decide_and_label(dataset, MORE_ANSWERS[100:200])
    assert fit_temperature(dataset)["look"] == 3
    assert fit_temperature(dataset, ANSWERS[100:] + MORE_ANSWERS)["look"] == 4


def test_fresh_sample_is_a_first_look_even_if_it_reuses_ids(dataset):
    fit_temperature(dataset, assign_new_ids(ANSWERS))
    fresh = assign_new_ids(simulate_two_option_answers(1000, seed=2))
    assert fit_temperature(dataset, fresh)["look"] == 1


def test_coarse_confidences_without_ids_are_recognised(dataset):
    answers = simulate_coarse_answers(seed=0)
    samples = answers, answers[::-1], answers + answers[:50], simulate_coarse_answers(seed=1)
    assert [fit_temperature(dataset, sample)["look"] for sample in samples] == [1, 1, 2, 1]


@pytest.mark.parametrize("fit_options", [{"activate": False}, {"min_coverage": 1}])
def test_fit_that_is_not_activated_still_counts_as_a_look(dataset, fit_options):
    assert not fit_temperature(dataset, ANSWERS, **fit_options)["active"]
    assert fit_temperature(dataset, ANSWERS + MORE_ANSWERS)["look"] == 2


def test_coarse_confidences_are_recognised_under_new_ids(dataset):
    def number_answers(answers, prefix):
        return [answer | {"id": f"{prefix}{index}"} for index, answer in enumerate(answers)]

    answers = simulate_coarse_answers(seed=0)
    fit_temperature(dataset, number_answers(answers[:700], "a"))
    assert fit_temperature(dataset, number_answers(answers, "a"))["look"] == 2
    assert fit_temperature(dataset, number_answers(answers[::-1], "b"))["look"] == 2
    assert fit_temperature(dataset, number_answers(simulate_coarse_answers(1), "c"))["look"] == 1
