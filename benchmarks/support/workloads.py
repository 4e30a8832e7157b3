"""Seeded answers of any size, for timing.

MLServer's virtualenv imports this module: keep it valid on Python 3.11, and free of Calibrant.
"""

import msgspec
import numpy as np
from scipy.special import softmax


def simulate_classifier(answer_count, option_count, seed):
    """Return the output of an overconfident classifier with about 90% accuracy.

    The result is (probabilities, labels), of shapes (answer_count, option_count), (answer_count,).
    """
    rng = np.random.default_rng(seed)
    labels = rng.integers(option_count, size=answer_count)
    logits = rng.normal(size=(answer_count, option_count))
    mean_margin = np.sqrt(2 * np.log(option_count)) + 1.6
    logits[np.arange(answer_count), labels] += rng.gamma(9, mean_margin / 9, answer_count)
    return softmax(3 * logits, axis=1).round(9), labels


def generate_answers(answer_count, option_count, seed=0, *, labelled=False, with_ids=False):
    probabilities, labels = simulate_classifier(answer_count, option_count, seed)
    options = [f"option_{index}" for index in range(option_count)]
    for index, (row, label) in enumerate(zip(probabilities, labels.tolist(), strict=True)):
        answer = {"probabilities": dict(zip(options, row.tolist(), strict=True))}
        if labelled:
            answer["label"] = options[label]
        if with_ids:
            answer["id"] = f"{seed}-{index}"
        yield answer


def generate_peaked_answers(answer_count, option_count, seed=0, *, labelled=False):
    """Yield Dirichlet(0.05) probabilities to six digits. Most are tiny, and long in JSON."""
    rng = np.random.default_rng(seed)
    options = [f"option_{index}" for index in range(option_count)]
    for row in rng.dirichlet(np.full(option_count, 0.05), answer_count):
        values = [float(f"{value:.6g}") for value in row]
        answer = {"probabilities": dict(zip(options, values, strict=True))}
        if labelled:
            answer["label"] = options[rng.choice(option_count, p=row)]
        yield answer


def rank_options(answer):
    """Return `answer` with its options in descending order of probability."""
    ranked = sorted(answer["probabilities"].items(), key=lambda item: -item[1])
    return answer | {"probabilities": dict(ranked)}


def encode_batch(answers):
    """Return the JSON request body for an iterable of answers."""
    return b'{"answers":[%b]}' % b",".join(map(msgspec.json.encode, answers))
