"""Labelled answers of every kind."""

from math import log

from calibrant.services.demo.simulation import simulate_tickets
from tests.support.http import simulate_two_option_answers


def build_samples(count, seed=0):
    """Return (answers, settings) by the name of their kind."""
    answers = simulate_two_option_answers(count, seed)
    rows = [(answer["probabilities"]["a"], answer["label"]) for answer in answers]

    def build_chat_response(p):
        tokens = [{"token": "A", "logprob": log(p)}, {"token": "B", "logprob": log(1 - p)}]
        content = [max(tokens, key=lambda token: token["logprob"]) | {"top_logprobs": tokens}]
        return {"choices": [{"logprobs": {"content": content}}]}

    return {
        "probabilities": (answers, {}),
        "logits": (
            [{"logits": [log(p), log(1 - p)], "label": label} for p, label in rows],
            {"options": ["a", "b"]},
        ),
        "restricted_logprobs": (
            [{"logprobs": {"a": log(p), "b": log(1 - p)}, "label": label} for p, label in rows],
            {"options": ["a"]},
        ),
        "weighted_confidence": (
            [
                {"confidence": p, "correct": label == "a", "weight": 1 + index % 2}
                for index, (p, label) in enumerate(rows)
            ],
            {"max_weight": 2},
        ),
        "score": ([{"score": p, "label": label == "a"} for p, label in rows], {}),
        "margin": ([{"margin": 8 * p - 4, "label": label == "a"} for p, label in rows], {}),
        "steps": (simulate_tickets(count, seed=seed), {}),
        "response": (
            [
                {"format": "openai", "response": build_chat_response(p), "label": label}
                for p, label in rows
            ],
            {"responses": {"tokens": {"A": "a", "B": "b"}}},
        ),
    }
