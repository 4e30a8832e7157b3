from math import log

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from pytest import approx

from tests.parsing.helpers import normalize_row
from tests.parsing.vendors.responses import build_logprob_entries, capture_cause

ANSWER_POSITION = {"A": 0.75, "B": 0.25}
REASONING_WORDS = st.lists(st.sampled_from([" A", " B", " parcel", ".", "\n", " é"]), max_size=6)


def build_ollama_row(content, *positions, thinking=None):
    message = {"content": content, "thinking": thinking}
    response = {"message": message, "logprobs": build_logprob_entries(*positions)}
    return {"format": "ollama", "response": response}


@given(
    REASONING_WORDS,
    st.sampled_from(["</think>", "[/THINK]", "<|message|>", "◁/think▷", "\n\n"]),
    st.sampled_from([[], ["\n"], ["<|im_end|>"], ["</s>", ""]]),
    st.booleans(),
)
@seed(16)
def test_content_is_found_after_any_reasoning(words, marker, trailing_tokens, has_thinking):
    positions = {"A": 0.1, "B": 0.9}, *words, marker, ANSWER_POSITION, *trailing_tokens
    row = build_ollama_row("A", *positions, thinking="A" + "".join(words) if has_thinking else None)
    assert normalize_row(row)["probabilities"] == approx(ANSWER_POSITION)


@given(
    REASONING_WORDS, st.integers(0, 6), st.sampled_from("AB"), st.sampled_from([[], ["<think>"]])
)
@seed(16)
def test_tokens_that_cover_only_reasoning_have_no_answer(words, word_count, content, opening_tag):
    positions = *opening_tag, ANSWER_POSITION, *words[:word_count]
    row = build_ollama_row(content, *positions, thinking="A" + "".join(words))
    assert "do not spell" in capture_cause(row)


@pytest.mark.parametrize(
    ("content", "positions"),
    [
        ("A", [ANSWER_POSITION, "\n", "Ticket", ":"]),  # a stop string
        ("A. It is late", [ANSWER_POSITION]),  # tokens that stop early
        ("A. 🚚", [ANSWER_POSITION, ".", " \ufffd", "\ufffd"]),
        ("\n A", ["Ċ", {"ĠA": 0.75, "ĠB": 0.25}]),
        ("A", [{"▁A": 0.75, "▁B": 0.25}]),
    ],
)
def test_tokens_may_differ_from_the_content_outside_the_answer(content, positions):
    row = normalize_row(build_ollama_row(content, *positions))
    assert row["probabilities"] == approx(ANSWER_POSITION)


@pytest.mark.parametrize("tokens", [["B"], ["A", " parcel"], ["DNA"]])
def test_tokens_that_spell_other_text_have_no_answer(tokens):
    assert "do not spell" in capture_cause(build_ollama_row("A", *tokens))


@pytest.mark.parametrize(
    "positions",
    [
        [{"Ã©": 0.75, "Ã¼": 0.25}],
        [{"<0xC3>": 1}, {"<0xA9>": 0.75, "<0xBC>": 0.25}],
        [{"bytes:\\xc3": 1}, {"bytes:\\xa9": 0.75, "bytes:\\xbc": 0.25}],
    ],
)
def test_raw_vocabulary_entries_are_decoded(positions):
    row = normalize_row(build_ollama_row("é", *positions), options=["é", "ü"])
    assert row["probabilities"] == approx({"é": 0.75, "ü": 0.25})


def test_empty_tokens_before_a_multi_byte_character_are_part_of_it():
    row = normalize_row(build_ollama_row("猫", {"": 0.5}, {"猫": 0.9}), options=["猫", "犬"])
    assert row["probabilities"] == approx({"猫": 0.45})


def test_replacement_characters_are_decoded_only_from_bytes():
    row = build_ollama_row("é", "\ufffd", {"\ufffd": 0.5})
    assert "undecoded tokens" in capture_cause(row, options=["é", "ü"])
    for entry, byte in zip(row["response"]["logprobs"], "é".encode(), strict=True):
        entry["bytes"] = entry["top_logprobs"][0]["bytes"] = [byte]
    assert normalize_row(row, options=["é", "ü"])["probabilities"] == approx({"é": 0.5})


def test_text_withheld_for_a_stop_string_is_restored_by_id():
    def build_entry(text, *top_tokens):
        top = [{"id": i, "token": token, "logprob": log(p)} for i, token, p in top_tokens]
        return top[0] | {"token": text, "top_logprobs": top}

    entries = [build_entry("", (1, "A", 0.5), (2, "B", 0.25)), build_entry("A.", (3, ".", 0.9))]
    row = {
        "format": "llama.cpp",
        "response": {"content": "A.", "completion_probabilities": entries},
    }
    assert normalize_row(row)["probabilities"] == approx({"A": 0.5, "B": 0.25})
