from math import exp

import pytest

from calibrant.parsing.vendors import UnreadableRowsError
from tests.parsing.helpers import capture_error, get_error_location, normalize_row
from tests.parsing.vendors.responses import (
    build_chat_response,
    build_logprob_entries,
    capture_cause,
)

TOP_LOGPROBS = {"B": -0.9163, "A": -1.204, " A": -1.3863}
LOGPROB_ENTRY = {
    "token": "B",
    "logprob": TOP_LOGPROBS["B"],
    "top_logprobs": [{"token": token, "logprob": value} for token, value in TOP_LOGPROBS.items()],
}
TOP_PROBS = [{"token": token, "prob": exp(value)} for token, value in TOP_LOGPROBS.items()]
LEGACY_TOP_PROBS = [{"tok_str": token, "prob": exp(value)} for token, value in TOP_LOGPROBS.items()]


def build_gemini_response(result_key, chosen_key, top_key, logprob_key):
    tokens = [{"token": token, logprob_key: value} for token, value in TOP_LOGPROBS.items()]
    result = {chosen_key: tokens[:1], top_key: [{"candidates": tokens[1:]}]}
    return {"candidates": [{result_key: result}]}


def build_output_message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **fields}


PARALLEL_LISTS = {"tokens": ["B", "</s>"], "token_logprobs": [TOP_LOGPROBS["B"], -0.01]}
EQUIVALENT_RESPONSES = [
    (
        "openai",
        {"choices": [{"text": "B", "logprobs": PARALLEL_LISTS | {"top_logprobs": TOP_LOGPROBS}}]},
    ),
    (
        "openai",
        {
            "choices": [
                {
                    "message": {"content": "B"},
                    "logprobs": PARALLEL_LISTS,
                    "top_logprobs": TOP_LOGPROBS,
                }
            ]
        },
    ),
    ("openai", {"status_code": 200, "body": build_chat_response([LOGPROB_ENTRY])}),
    ("ollama", build_chat_response([LOGPROB_ENTRY])),
    ("llama.cpp", {"completion_probabilities": [{"content": "B", "probs": LEGACY_TOP_PROBS}]}),
    ("openai", build_chat_response([LOGPROB_ENTRY])),
    (
        "openai",
        build_chat_response([LOGPROB_ENTRY | {"top_logprobs": LOGPROB_ENTRY["top_logprobs"][1:]}]),
    ),
    (
        "openai",
        {
            "output": [
                {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm"}]},
                {
                    "type": "message",
                    "content": [{"type": "output_text", "logprobs": [LOGPROB_ENTRY]}],
                },
            ]
        },
    ),
    (
        "openai",
        {
            "choices": [
                {
                    "logprobs": {
                        "tokens": ["B"],
                        "token_logprobs": [-0.9163],
                        "top_logprobs": [TOP_LOGPROBS],
                    }
                }
            ]
        },
    ),
    ("ollama", {"message": {"content": "B"}, "logprobs": [LOGPROB_ENTRY]}),
    ("ollama", {"response": "B", "logprobs": [{"token": "Hm, A? ", "logprob": -1}, LOGPROB_ENTRY]}),
    ("llama.cpp", {"content": "B", "completion_probabilities": [LOGPROB_ENTRY]}),
    ("llama.cpp", {"completion_probabilities": [TOP_PROBS[0] | {"top_probs": TOP_PROBS}]}),
    ("llama.cpp", build_chat_response([LOGPROB_ENTRY])),
    (
        "gemini",
        build_gemini_response(
            "logprobsResult", "chosenCandidates", "topCandidates", "logProbability"
        ),
    ),
    (
        "gemini",
        build_gemini_response(
            "logprobs_result", "chosen_candidates", "top_candidates", "log_probability"
        ),
    ),
]


@pytest.mark.parametrize("options", [None, ["A", "B", "C"]])
@pytest.mark.parametrize(("vendor", "response"), EQUIVALENT_RESPONSES)
def test_token_variants_are_summed_and_generated_token_counts_once(vendor, response, options):
    row = normalize_row({"format": vendor, "response": response}, options=options)
    assert row == {"probabilities": pytest.approx({"A": 0.55, "B": 0.40}, abs=1e-4)}


def test_tokens_with_equal_text_and_different_ids_are_summed():
    alternative = {"id": 1, "token": "A", "prob": 0.5}
    generated = {"id": 2, "token": "A", "prob": 0.25, "top_probs": [alternative]}
    response = {"completion_probabilities": [generated]}
    assert normalize_row({"format": "llama.cpp", "response": response}) == {
        "probabilities": {"A": 0.75}
    }


@pytest.mark.parametrize(
    ("vendor", "response", "expected_message"),
    [
        (
            "openai",
            {"choices": [{"message": {"content": "B"}, "logprobs": None}]},
            "logprobs: true",
        ),
        ("openai", {"choices": [{"logprobs": {"content": None}}]}, "top_logprobs"),
        ("openai", {"output": [build_output_message("B")]}, "output_text.logprobs"),
        ("openai", {"choices": [{"text": "B"}]}, "number of alternatives"),
        ("openai", {"id": "chatcmpl-1"}, "complete response"),
        ("openai", build_chat_response(build_logprob_entries({"A": 1, "B": 0.5})), "sum to 1.5"),
        ("openai", build_chat_response([{"token": "A", "logprob": None}]), "echoes"),
        (
            "llama.cpp",
            {"completion_probabilities": [{"token": "B", "prob": 1, "top_probs": []}]},
            "before sampling",
        ),
        ("openai", build_chat_response([{"token": "A", "logprob": 17.5}]), "logits"),
        ("openai", "B", "Expected `object`"),
        ("ollama", {"message": {"content": "B"}}, "stream: false"),
        ("llama.cpp", {"content": "B"}, "n_probs"),
        ("gemini", {"candidates": [{"avgLogprobs": -0.2}]}, "responseLogprobs"),
    ],
)
def test_response_without_usable_logprobs_is_rejected_with_a_specific_message(
    vendor, response, expected_message
):
    error = capture_error(normalize_row, {"format": vendor, "response": response})
    assert (error.status, get_error_location(error)) == (422, (0, "response"))
    assert expected_message in error.detail
    assert not isinstance(error, UnreadableRowsError)


@pytest.mark.parametrize(
    ("vendor", "response", "expected_cause"),
    [
        ("openai", {"choices": [{"message": {"refusal": "No."}}]}, "refused"),
        ("openai", {"choices": [{"finish_reason": "content_filter"}]}, "content filter"),
        ("openai", {"choices": [{"message": {"tool_calls": [{}]}}]}, "tool call"),
        ("openai", {"choices": [{"message": {"reasoning": "A or B"}}]}, "only reasoning"),
        ("openai", {"error": {"message": "Slow down."}}, "returned an error"),
        ("openai", {"status_code": 429, "body": {"error": {}}}, "HTTP status 429"),
        ("openai", {"output": [], "error": {"code": "server_error"}}, "returned an error"),
        ("openai", {"output": [], "incomplete_details": {"reason": "content_filter"}}, "filter"),
        ("openai", {"output": [{"type": "function_call"}]}, "tool call"),
        ("openai", {"output": [build_output_message("B", phase="commentary")]}, "no content"),
        ("openai", {"output": [{"type": "message", "content": [{"type": "refusal"}]}]}, "refused"),
        ("openai", build_chat_response([{"token": "B", "logprob": 0}]), "placeholder"),
        ("ollama", {"error": "model not found"}, "returned an error"),
        ("ollama", {"message": {"content": "", "tool_calls": [{}]}}, "tool call"),
        ("llama.cpp", {"content": ""}, "no content"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "content filter"),
        ("gemini", {"candidates": [{"finish_reason": "RECITATION"}]}, "content filter"),
        ("gemini", {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "token limit"),
        (
            "gemini",
            {"candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}]}}]},
            "tool call",
        ),
        (
            "gemini",
            {"candidates": [{"content": {"parts": [{"text": "B", "thought": True}]}}]},
            "only reasoning",
        ),
    ],
)
def test_response_without_an_answer_reports_its_cause(vendor, response, expected_cause):
    assert expected_cause in capture_cause({"format": vendor, "response": response})


def test_echoed_prompt_is_skipped_with_the_after_setting():
    logprobs = {
        "tokens": ["Team", "=", "B"],
        "token_logprobs": [None, -3, TOP_LOGPROBS["B"]],
        "top_logprobs": [None, {"=": -3}, TOP_LOGPROBS],
    }
    row = {"format": "openai", "response": {"choices": [{"text": "Team=B", "logprobs": logprobs}]}}
    probabilities = normalize_row(row, after="Team=")["probabilities"]
    assert probabilities == pytest.approx({"A": 0.55, "B": 0.40}, abs=1e-4)
