"""Small labelled samples in every input shape that a method must support, including edge cases."""

import numpy as np
from scipy.special import expit, softmax

SAMPLE_SIZE = 60


def simulate_distributions(rng, n=SAMPLE_SIZE, options="abcde", true_temperature=1.5):
    """Return single-step answers, which are overconfident if `true_temperature` exceeds 1."""
    rows = []
    for logits in rng.normal(scale=2, size=(n, len(options))):
        probabilities = dict(zip(options, softmax(true_temperature * logits).tolist(), strict=True))
        label = options[(logits + rng.gumbel(size=len(options))).argmax()]
        rows.append({"probabilities": probabilities, "label": label})
    return rows


def simulate_top_k(rng):
    def truncate_to_top_k(probabilities):
        return dict(sorted(probabilities.items(), key=lambda item: -item[1])[: rng.integers(1, 4)])

    return map_probabilities(simulate_distributions(rng), truncate_to_top_k)


def simulate_confidences(rng, n=SAMPLE_SIZE):
    return [{"confidence": c, "correct": bool(rng.random() < c**2)} for c in rng.beta(4, 1, n)]


def simulate_margins(rng, n=SAMPLE_SIZE):
    return [{"margin": m, "label": bool(rng.random() < expit(m / 2))} for m in rng.normal(0, 4, n)]


def simulate_chains(rng, n=SAMPLE_SIZE):
    """Return two-step answers whose second step lists only the predicted group's intents."""
    groups = simulate_distributions(rng, n, "xyz", true_temperature=2.0)
    intents = simulate_distributions(rng, n, "012", true_temperature=0.7)
    rows = []
    for group, intent in zip(groups, intents, strict=True):
        prefix = get_prediction(group)
        intent_step = {
            "name": "intent",
            "probabilities": {prefix + key: p for key, p in intent["probabilities"].items()},
            "label": group["label"] + intent["label"],
        }
        rows.append({"steps": [group | {"name": "group"}, intent_step]})
    return rows


def simulate_mixed_chains(rng):
    steps = zip(simulate_confidences(rng), simulate_distributions(rng), strict=True)
    return [
        {"steps": [first | {"name": "in_scope"}, second | {"name": "choice"}]}
        for first, second in steps
    ]


def build_boundary_rows(field, values):
    """Return two correct answers and one incorrect answer for each value of `field`."""
    outcomes = (True, True, False)
    return [{field: value, "correct": correct} for value in values for correct in outcomes]


def get_prediction(row):
    return max(row["probabilities"], key=row["probabilities"].get)


def is_correct(row):
    return all(step["label"] == get_prediction(step) for step in row.get("steps", [row]))


def remove_label(row):
    return {key: value for key, value in row.items() if key != "label"}


def map_probabilities(rows, transform):
    return [row | {"probabilities": transform(row["probabilities"])} for row in rows]


def replace_labels_with_correctness(rows):
    return [
        {"steps": list(map(remove_label, row["steps"])), "correct": is_correct(row)}
        if "steps" in row
        else remove_label(row) | {"correct": is_correct(row)}
        for row in rows
    ]


def remove_intermediate_labels(rows):
    return [
        {"steps": list(map(remove_label, row["steps"])), "label": row["steps"][-1]["label"]}
        for row in rows
    ]


SHAPES = {
    "full distribution": simulate_distributions,
    "two options": lambda rng: simulate_distributions(rng, options="ab"),
    "top k": simulate_top_k,
    "rounded": lambda rng: map_probabilities(
        simulate_distributions(rng),
        lambda probabilities: {option: round(p, 2) for option, p in probabilities.items()},
    ),
    "one-hot": lambda rng: [
        row | {"probabilities": {option: int(option == get_prediction(row)) for option in "abcde"}}
        for row in simulate_distributions(rng)
    ],
    "uniform": lambda rng: map_probabilities(
        simulate_distributions(rng), lambda probabilities: dict.fromkeys(probabilities, 0.2)
    ),
    "extreme logits": lambda rng: [
        {"logits": rng.normal(0, 2000, 3).tolist(), "label": int(rng.integers(3))}
        for _ in range(SAMPLE_SIZE)
    ],
    "explicit predictions": lambda rng: [
        row | {"prediction": "ab"[i % 2]} for i, row in enumerate(simulate_distributions(rng))
    ],
    "unlisted labels": lambda rng: [
        *simulate_distributions(rng),
        *(row | {"label": "z"} for row in simulate_distributions(rng, 5)),
    ],
    "correctness only": lambda rng: replace_labels_with_correctness(simulate_distributions(rng)),
    "weights": lambda rng: [
        row | {"weight": rng.uniform(0.1, 5)} for row in simulate_distributions(rng)
    ],
    "extreme weights": lambda rng: [
        row | {"weight": rng.choice([1e-9, 1e9])} for row in simulate_distributions(rng)
    ],
    "all correct": lambda rng: [
        row | {"label": get_prediction(row)} for row in simulate_distributions(rng)
    ],
    "all incorrect": lambda rng: [row | {"label": "z"} for row in simulate_distributions(rng)],
    "one answer": lambda rng: simulate_distributions(rng, 1),
    "two answers": lambda rng: simulate_distributions(rng, 2),
    "confidence": simulate_confidences,
    "confidence with prediction": lambda rng: [
        row | {"prediction": int(rng.integers(9))} for row in simulate_confidences(rng)
    ],
    "confidence 0 and 1": lambda rng: build_boundary_rows("confidence", [0, 1]),
    "subnormal gaps": lambda rng: build_boundary_rows(
        "confidence", [0, 5e-324, 1e-300, 0.5, 1 - 2**-53, 1]
    ),
    "score": lambda rng: [
        {"score": expit(row["margin"]), "label": row["label"]} for row in simulate_margins(rng)
    ],
    "score 0 and 1": lambda rng: build_boundary_rows("score", [0, 0.5, 1]),
    "one score": lambda rng: [{"score": 0.3, "label": 1}],
    "margin": simulate_margins,
    "extreme margins": lambda rng: (
        simulate_margins(rng) + build_boundary_rows("margin", [-1e15, 0, 1e15])
    ),
    "chain": simulate_chains,
    "chain with correctness only": lambda rng: replace_labels_with_correctness(
        simulate_chains(rng)
    ),
    "chain with last label only": lambda rng: remove_intermediate_labels(simulate_chains(rng)),
    "chain with incorrect first step": lambda rng: [
        row for row in simulate_chains(rng) if not is_correct(row["steps"][0])
    ],
    "chain with confidence step": simulate_mixed_chains,
}


def generate_rows(shape, seed=0):
    return SHAPES[shape](np.random.default_rng(seed))
