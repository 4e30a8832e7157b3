"""Test data, and dataset states that the pages have to display, created through the API."""

import numpy as np

from tests.support.http import assert_success

# HTML, template and URL metacharacters, all of which must be displayed as text.
INJECTION_STRING = """</script><img src=x onerror=alert(1)>"'&{{7*7}}/../a?b=#c"""


def simulate_answers(
    count, *, options=("refund", "late", "password"), seed=0, flip_rate=0.0, id_prefix=""
):
    """Return calibrated answers, each then made incorrect with probability `flip_rate`."""
    rng = np.random.default_rng(seed)
    confidence = rng.beta(6, 0.5, count)
    correct = (rng.random(count) < confidence) & (rng.random(count) >= flip_rate)
    return [
        {
            "id": f"{id_prefix}{index}",
            "prediction": options[index % len(options)],
            "confidence": confidence[index].item(),
            "correct": correct[index].item(),
        }
        for index in range(count)
    ]


def create_breached_dataset(dataset, version_count=1):
    dataset.update_settings(audit_rate=1.0, target_accuracy=0.95)
    dataset.upload(simulate_answers(1000))
    for _ in range(version_count):
        dataset.fit(method="platt")
    live_answers = simulate_answers(400, seed=1, flip_rate=0.3, id_prefix="live-")
    dataset.decide_batch(live_answers)
    dataset.submit_labels([{"id": row["id"], "correct": row["correct"]} for row in live_answers])


def create_unmonitored_dataset(dataset):
    dataset.update_settings(audit_rate=1.0, target_accuracy=0.9)
    dataset.fit(simulate_answers(300), method="temperature")
    dataset.decide_batch(simulate_answers(300, id_prefix="live-"))


def create_pool(dataset, **simulation_options):
    """Return the pool's answers. The server discards their `correct` fields."""
    answers = simulate_answers(1000, **simulation_options)
    dataset.update_settings(target_accuracy=0.9)
    assert_success(dataset.request("PUT", "/pool", {"answers": answers}))
    return answers


def label_queue(dataset, answers, max_count):
    """Label the queue's items, 20 at a time, until there are `max_count` labels or it is done."""
    correct_by_id = {answer["id"]: answer["correct"] for answer in answers}
    while (queue := dataset.get("/queue"))["items"] and queue["labelled"] < max_count:
        ids = [item["id"] for item in queue["items"]]
        dataset.submit_labels([{"id": id_, "correct": correct_by_id[id_]} for id_ in ids])
