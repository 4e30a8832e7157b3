"""Steps that the tests of fits, breaches and the monitor share."""

from tests.support.http import extract_labels, simulate_two_option_answers


def fit_temperature(dataset, answers=None, **fit_options):
    return dataset.fit(answers, method="temperature", **fit_options)


def stage_upload(dataset, answers, method="PUT"):
    """Store `answers` without activating them, and return the upload's number."""
    return dataset.upload(answers, method, activate=False)["upload"]


def decide_and_label(dataset, answers, **query):
    decisions = dataset.decide_batch(answers, **query)
    dataset.submit_labels(extract_labels(answers))
    return decisions


def cause_breach(dataset, seed=99):
    decide_and_label(dataset, simulate_two_option_answers(100, seed=seed, error_rate=0.6))
    assert get_status(dataset) == "breached"


def assign_new_ids(answers):
    return [answer | {"id": f"new-{index}"} for index, answer in enumerate(answers)]


def get_status(dataset):
    return dataset.get("/monitor")["status"]


def get_warning_codes(calibrator):
    return [warning["code"] for warning in calibrator["warnings"]]


def label_queue_items(dataset, answers, count):
    """Label up to `count` of the queue's next items from `answers`, and return the queue."""
    answers_by_id = {answer["id"]: answer for answer in answers}
    items = dataset.get("/queue", limit=count)["items"]
    dataset.submit_labels(extract_labels(answers_by_id[item["id"]] for item in items))
    return dataset.get("/queue", limit=0)
