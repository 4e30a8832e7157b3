import numpy as np
from scipy.special import softmax

from tests.support.docs import extract_code_blocks

OPTIONS = ["a", "b", "c"]


def simulate_items(count, rng):
    labels, difficulty = rng.integers(0, 3, count), rng.uniform(0, 2, (count, 1))
    small, large = (
        softmax((skill - difficulty) * np.eye(3)[labels] + rng.normal(size=(count, 3)), axis=1)
        for skill in (3.2, 4)
    )
    return [
        {
            "label": OPTIONS[label],
            "small": dict(zip(OPTIONS, small_row, strict=True)),
            "large": dict(zip(OPTIONS, large_row, strict=True)),
        }
        for label, small_row, large_row in zip(labels, small, large, strict=True)
    ]


def test_documented_cascade_meets_its_target_at_less_than_half_the_cost_of_a_person():
    rng, costs = np.random.default_rng(0), []
    namespace = {
        "items": simulate_items(3_000, rng),
        "small_model": lambda item: costs.append(1) or item["small"],
        "large_model": lambda item: costs.append(10) or item["large"],
        "ask_person": lambda item: costs.append(100) or item["label"],
    }
    [script] = extract_code_blocks("policies.md", "python")
    exec(script, namespace)
    costs.clear()
    items = simulate_items(1_500, rng)
    accuracy = np.mean([namespace["classify"](item) == item["label"] for item in items])
    assert 0.95 < accuracy < 1
    assert len(items) > costs.count(10) > costs.count(100) > 0
    assert sum(costs) / len(items) < 50
