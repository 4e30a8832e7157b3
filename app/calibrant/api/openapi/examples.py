"""Example request bodies for the OpenAPI document, by title. A test sends each one."""

from typing import Any

DEMO_TICKET = {
    "steps": [
        {"name": "team", "probabilities": {"billing": 0.97, "shipping": 0.02, "account": 0.01}},
        {
            "name": "intent",
            "probabilities": {"refund": 0.9, "double_charge": 0.07, "invoice": 0.03},
        },
    ]
}

ANSWERS: dict[str, dict[str, Any]] = {
    "Two steps, as in the demo": DEMO_TICKET,
    "Probabilities": {"id": "t1", "probabilities": {"refund": 0.7, "delivery": 0.2}},
    "Top-k logprobs": {"id": "t2", "logprobs": {"refund": -0.36, "delivery": -1.61}},
    "Confidence only": {"id": "t3", "prediction": "refund", "confidence": 0.83},
    "Binary score": {"id": "t4", "score": 0.04},
}

LABELLED_ANSWERS: dict[str, list[dict[str, Any]]] = {
    "Probabilities": [
        {"id": "t1", "probabilities": {"refund": 0.7, "delivery": 0.2}, "label": "refund"},
        {"id": "t2", "probabilities": {"refund": 0.4, "delivery": 0.6}, "label": "refund"},
    ],
    "Confidence only": [
        {"id": "t1", "confidence": 0.95, "correct": True},
        {"id": "t2", "confidence": 0.6, "correct": False},
    ],
    "Binary score": [
        {"id": "t1", "score": 0.92, "label": 1},
        {"id": "t2", "score": 0.04, "label": 0},
    ],
}

BODIES_BY_COMPONENT: dict[str, dict[str, Any]] = {
    "Answer": ANSWERS,
    "LabelList": {"A label": {"labels": [{"id": "t1", "label": "refund"}]}},
    "Settings": {"A lower target": {"target_accuracy": 0.95, "audit_rate": 0.1}},
    "FitRequest": {
        "The default": {"method": "auto"},
        "Fit without activating": {"method": "isotonic", "activate": False},
    },
}
