"""Answers and audited traffic for the command tests."""

from tests.support.http import CONFIDENT_ANSWER, extract_labels, simulate_two_option_answers

ACCURATE_ANSWERS = simulate_two_option_answers(400)
OTHER_ANSWERS = simulate_two_option_answers(300, seed=1)
INACCURATE_ANSWERS = simulate_two_option_answers(400, error_rate=0.3)
FAST_METHOD = ("--method", "temperature")


def record_audits(dataset, count, label):
    """Decide `count` answers that predict a, audit all of them, and give each this `label`."""
    dataset.update_settings(audit_rate=1.0)
    answers = [CONFIDENT_ANSWER | {"id": f"audit-{index}"} for index in range(count)]
    dataset.decide_batch(answers)
    dataset.submit_labels(extract_labels([answer | {"label": label} for answer in answers]))


def breach_calibrator(dataset):
    record_audits(dataset, 50, label="b")
    assert dataset.get("/monitor")["status"] == "breached"
