import pytest

from calibrant.services.demo.simulation import simulate_tickets
from tests.services.samples import cause_breach, decide_and_label, fit_temperature
from tests.support.http import assert_problem_response, extract_labels, simulate_two_option_answers


def is_correct(ticket):
    steps = ticket["steps"]
    return all(max(s["probabilities"], key=s["probabilities"].get) == s["label"] for s in steps)


def test_switching_to_a_better_revision_requires_a_calibrator(dataset):
    old, new = (simulate_tickets(1500, seed=1, skill=skill) for skill in (2.9, 3.6))
    dataset.update_settings(target_accuracy=0.95)
    dataset.fit(old, "old")
    dataset.upload(new[::-1], revision="new")
    unfitted = dataset.get("/comparison", before="old", after="new")
    assert (unfitted["verdict"], unfitted["may_switch"]) == ("better", False)

    dataset.fit(revision="new")
    comparison = dataset.get("/comparison", before="old", after="new")
    fixed_ids = [
        a["id"] for a, b in zip(old, new, strict=True) if is_correct(b) and not is_correct(a)
    ]
    assert (comparison["may_switch"], comparison["paired"], comparison["fixed_ids"]) == (
        True,
        True,
        fixed_ids,
    )
    expected_difference = (sum(map(is_correct, new)) - sum(map(is_correct, old))) / 1500
    assert comparison["accuracy_difference"] == pytest.approx(expected_difference)
    assert comparison["after"]["coverage"] == dataset.get("/threshold", revision="new")["coverage"]

    reverse = dataset.get("/comparison", before="new", after="old")
    assert (reverse["verdict"], reverse["may_switch"], reverse["broken"]) == (
        "worse",
        False,
        len(fixed_ids),
    )


def test_revisions_that_share_no_ids_are_compared_unpaired(dataset):
    dataset.upload(simulate_two_option_answers(500, seed=1), revision="old")
    assert_problem_response(dataset.request("GET", "/comparison", before="old", after="new"), 404)
    dataset.upload(simulate_two_option_answers(500, seed=2), revision="new")
    comparison = dataset.get("/comparison", before="old", after="new")
    assert (comparison["paired"], comparison["verdict"]) == (False, "no_clear_difference")


@pytest.mark.parametrize("new_ids", ["same", "other"])
def test_accuracy_difference_is_weighted(dataset, new_ids):
    def build_weighted_answers(prefix, outcomes):
        weights = [50] * 10 + [1] * 90
        rows = zip(range(100), weights, outcomes, strict=True)
        return [
            {"id": f"{prefix}{index}", "confidence": 0.9, "weight": weight, "correct": correct}
            for index, weight, correct in rows
        ]

    dataset.upload(build_weighted_answers("same", [True] * 10 + [False] * 90), revision="old")
    dataset.upload(build_weighted_answers(new_ids, [False] * 10 + [True] * 90), revision="new")
    comparison = dataset.get("/comparison", before="old", after="new")
    assert comparison["accuracy_difference"] == pytest.approx((90 - 500) / 590)
    assert comparison["verdict"] == "worse"


def test_a_breached_revision_can_still_be_compared(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    fitted_dataset.decide_batch(changed := simulate_two_option_answers(200, seed=1, error_rate=0.9))
    fitted_dataset.submit_labels(extract_labels(changed[:30]))
    fitted_dataset.upload(simulate_two_option_answers(2000), revision="new")
    comparison = fitted_dataset.get("/comparison", before="default", after="new")
    assert (comparison["before"]["breached"], comparison["shared_ids"]) == (True, 2000)


def test_comparison_and_fit_use_the_same_answers(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    audited = simulate_two_option_answers(2000)[:100] + simulate_two_option_answers(200, seed=1)
    fitted_dataset.decide_batch(audited)
    fitted_dataset.submit_labels(extract_labels(audited))
    fitted_dataset.upload([answer | {"label": "b"} for answer in audited[50:150]], "POST")
    side = fitted_dataset.get("/comparison", before="default", after="default")["before"]
    raw = fitted_dataset.fit(method="temperature")["report"]["raw"]
    assert (side["answers"], side["accuracy"]) == (raw["answers"], pytest.approx(raw["accuracy"]))


def test_paired_comparison_measures_everything_on_the_shared_ids(fitted_dataset):
    shared = simulate_two_option_answers(2000)[:800]
    fit_temperature(fitted_dataset, shared + simulate_two_option_answers(400, 1), revision="new")
    comparison = fitted_dataset.get("/comparison", before="default", after="new")
    for side in (comparison["before"], comparison["after"]):
        evaluation = fitted_dataset.evaluate(shared, revision=side["revision"])
        assert (side["answers"], side["accuracy"]) == (800, evaluation["raw"]["accuracy"])
        assert side["coverage"] == pytest.approx(evaluation["coverage"])
    assert comparison["accuracy_difference"] == 0


@pytest.mark.parametrize("source", ["upload", "audits"])
def test_breached_revision_is_judged_on_earlier_answers_and_blocks_no_switch(dataset, source):
    dataset.update_settings(audit_rate=1, target_accuracy=0.9)
    answers = simulate_two_option_answers(1000, error_rate=0.01)
    if source == "upload":
        dataset.upload(answers)
    else:
        decide_and_label(dataset, answers)
    fit_temperature(dataset)
    cause_breach(dataset)
    fit_temperature(dataset, simulate_two_option_answers(1000, error_rate=0.05), revision="new")
    comparison = dataset.get("/comparison", before="default", after="new")
    assert (comparison["verdict"], comparison["may_switch"]) == ("worse", True)
    assert (comparison["before"]["answers"], comparison["before"]["coverage"]) == (1000, 0)


def test_switch_is_blocked_if_the_calibrator_cannot_score_the_answers(fitted_dataset):
    fitted_dataset.fit([{"confidence": 0.99, "correct": True}] * 300, "new", method="platt")
    fitted_dataset.upload(simulate_two_option_answers(2000), revision="new")
    comparison = fitted_dataset.get("/comparison", before="default", after="new")
    assert (comparison["after"]["threshold"]["status"], comparison["may_switch"]) == ("ok", False)
