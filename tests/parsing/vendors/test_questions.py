import pytest
from openai.types import Decision

from calibrant.inputs.encoding import convert_answer
from tests.parsing.helpers import normalize_row
from tests.parsing.vendors.responses import capture_cause


def build_choice(name, choice, other):
    probabilities = [{"value": other, "probability": 0.25}, {"value": choice, "probability": 0.75}]
    return {
        "type": "choice",
        "name": name,
        "choice": choice,
        "confidence": 0.5,
        "probabilities": probabilities,
    }


LEVELS = [
    {"value": 0, "label": "low", "probability": 0.25},
    {"value": 1, "label": "high", "probability": 0.75},
]
USAGE = {
    "input_tokens": 9,
    "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 9,
}
DECISION = Decision(
    model="m",
    usage=USAGE,
    answers=[
        build_choice("team", "cards", "loans"),
        build_choice("urgent", True, False),
        {
            "type": "score",
            "name": "risk",
            "score": 0.75,
            "confidence": 0.1,
            "probabilities": LEVELS,
        },
        {"type": "predicate", "probability": 0.125},
        {"type": "refusal", "name": "health"},
    ],
)
ROW = convert_answer(DECISION, None) | {"response": DECISION.model_dump()}


@pytest.mark.parametrize(
    ("settings", "label", "expected"),
    [
        (
            {"question": "team"},
            "loans",
            {
                "probabilities": {"loans": 0.25, "cards": 0.75},
                "prediction": "cards",
                "label": "loans",
            },
        ),
        (
            {"question": "urgent"},
            False,
            {
                "probabilities": {"false": 0.25, "true": 0.75},
                "prediction": "true",
                "label": "false",
            },
        ),
        ({"question": "risk"}, 1, {"probabilities": {"low": 0.25, "high": 0.75}, "label": "high"}),
        (
            {"question": "risk", "options": ["0", "1"]},
            1,
            {"probabilities": {"0": 0.25, "1": 0.75}, "label": "1"},
        ),
        ({"question": "3"}, None, {"score": 0.125}),
    ],
)
def test_decisions_api_question_is_selected_by_name_or_index(settings, label, expected):
    assert normalize_row(ROW | {"label": label}, **settings) == expected


def test_refused_question_has_no_answer():
    assert "refused" in capture_cause(ROW, question="health")
