import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from pytest import approx

from tests.parsing.helpers import normalize_row
from tests.parsing.vendors.responses import build_openai_row, capture_cause

INTENTS = ["refund", "delivery", "other"]
OPTION_BY_CODE = {"C": "cards", "C-F": "lost", "C-G": "stolen", "L": "loans", "L-F": "rate"}
TWO_STEP_SETTINGS = {"tokens": OPTION_BY_CODE, "steps": ["group", "intent"]}


def extract_probabilities(*positions, **settings):
    return normalize_row(build_openai_row(*positions), **settings)["probabilities"]


def test_unmatched_tokens_stay_in_remainder_and_sentinels_become_zero():
    probabilities = extract_probabilities(
        {"A": 0.5, "a": 0.1, "The": 0.3, "B": 0}, options=["A", "B", "C"]
    )
    assert probabilities == approx({"A": 0.6, "B": 0})


def test_matching_is_case_sensitive_if_options_differ_only_in_case():
    probabilities = extract_probabilities({"a": 0.6, "A": 0.3}, options=["A", "a"])
    assert probabilities == approx({"a": 0.6, "A": 0.3})


def test_codes_mapped_to_the_same_option_are_summed():
    tokens = {"A": "refund", "B": "other", "C": "other"}
    probabilities = extract_probabilities({"A": 0.5, "B": 0.2, "C": 0.2}, tokens=tokens)
    assert probabilities == approx({"refund": 0.5, "other": 0.4})


@pytest.mark.parametrize("remaining_tokens", [["und"], ["und", ".", " Sorry"], []])
def test_multi_token_option_is_scored_by_its_first_token(remaining_tokens):
    probabilities = extract_probabilities(
        {"ref": 0.7, " Del": 0.2, "refusal": 0.1}, *remaining_tokens, options=INTENTS
    )
    assert probabilities == approx({"refund": 0.7, "delivery": 0.2})


def test_word_sharing_a_prefix_with_an_option_does_not_match():
    probabilities = extract_probabilities({"ref": 0.7, "other": 0.2}, "erence", options=INTENTS)
    assert probabilities == approx({"other": 0.2})


def test_ambiguous_alternative_token_stays_in_remainder():
    options = ["card_lost", "card_stolen", "other"]
    probabilities = extract_probabilities({"other": 0.7, "card": 0.2}, options=options)
    assert probabilities == approx({"other": 0.7})


def test_complete_number_is_not_a_prefix_of_a_longer_number():
    probabilities = extract_probabilities({"1": 0.7, "10": 0.2}, options=["1", "10"])
    assert probabilities == approx({"1": 0.7, "10": 0.2})


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        (
            [{"card": 0.8, "fee": 0.1}, {"_lost": 0.75, "_st": 0.25}],
            {"card_lost": 0.6, "card_stolen": 0.2, "fee": 0.1},
        ),
        (
            [{"card": 0.5}, {"_": 0.5, "_lost": 0.25}, {"st": 0.5, "lo": 0.5}, {"olen": 0.1}],
            {"card_stolen": 0.125, "card_lost": 0.25},
        ),
        ([{"card": 0.5}, {"_new": 0.5, "_lost": 0.5}], {"card_lost": 0.25}),
        ([{"1": 0.8}, {"0": 0.75, ".": 0.25}], {"10": 0.6, "1": 0.2}),
        ([{"1": 0.8}, {"\n": 0.5, "0": 0.25, ".": 0.25}], {"1": 0.6, "10": 0.2}),
        ([{"pin": 0.8}, {"": 0.5, " reset": 0.5}], {"pin": 0.4, "pin reset": 0.4}),
    ],
)
def test_options_with_a_shared_prefix_get_the_product_along_the_tokens(positions, expected):
    options = ["card_lost", "card_stolen", "fee", "1", "10", "pin", "pin reset"]
    assert extract_probabilities(*positions, options=options) == approx(expected)


@pytest.mark.parametrize("options", [["card_lost", "card_stolen"], ["card", "card lost"]])
def test_output_that_ends_within_a_shared_prefix_has_no_answer(options):
    assert "identifies one option" in capture_cause(build_openai_row("card"), options=options)


@pytest.mark.parametrize(
    ("colon_position", "expected"),
    [
        ({'":': 0.75, '":-': 0.25}, {"2": 0.6, "0": 0.15, "-2": 0.25}),
        ({'":': 0.5, '": ': 0.499, '":-': 0.001}, {"2": 0.8, "0": 0.2}),
    ],
)
def test_formatting_token_counts_only_if_options_start_at_its_position(colon_position, expected):
    positions = '{"', "n", colon_position, {"2": 0.8, "0": 0.2}, "}"
    probabilities = extract_probabilities(*positions, options=["-2", "0", "2"], json_field="n")
    assert probabilities == approx(expected)


@given(st.randoms(use_true_random=False))
@seed(16)
def test_generated_option_gets_its_probability_under_a_random_token_tree(random):
    """The model picks a word at each node of a tree, and each path to a leaf is an option."""
    probability_by_path, position_by_path = {("card",): 1.0}, {}
    for _ in range(random.randint(1, 6)):
        path = random.choice(sorted(probability_by_path))
        weights = {word: random.uniform(0.1, 1) for word in ("_fee", "_pin", "_late")}
        position = {word: weight / sum(weights.values()) for word, weight in weights.items()}
        position_by_path[path], path_probability = position, probability_by_path.pop(path)
        probability_by_path |= {(*path, w): path_probability * p for w, p in position.items()}
    path = random.choice(sorted(probability_by_path))
    positions = [{word: 0} | position_by_path[path[:i]] for i, word in enumerate(path) if i]
    expected = {"".join(path): value for path, value in probability_by_path.items()}
    probabilities = extract_probabilities(
        '{"', "k", '":"', "card", *positions, '"}', options=list(expected), json_field="k"
    )
    assert "".join(path) in probabilities
    assert probabilities == approx({option: expected[option] for option in probabilities})


@pytest.mark.parametrize(
    ("preceding_tokens", "prefix", "settings"),
    [
        (["\n", "**"], "", {}),
        (["<think>", "A", "</think>", "\n"], "", {}),
        (["A", " or", " B", "?", " Answer", ":"], " ", {"after": "Answer:"}),
        (['{"', "why", '":"', "A", '","', "label", '":"'], "", {"json_field": "label"}),
        (["```", "json\n", '{"', "label"], '": "', {"json_field": "label"}),
    ],
)
def test_answer_is_located_after_formatting_reasoning_or_json_key(
    preceding_tokens, prefix, settings
):
    answer_position = {f"{prefix}B": 0.7, f"{prefix}A": 0.2}
    probabilities = extract_probabilities(
        *preceding_tokens, answer_position, '"}', options=["A", "B"], **settings
    )
    assert probabilities == approx({"B": 0.7, "A": 0.2})


@pytest.mark.parametrize(
    ("separator_tokens", "group_position", "intent_position"),
    [
        (["-"], {"C": 0.9, "L": 0.1}, {"F": 0.8, "G": 0.1, "X": 0.1}),
        ([], {"C": 0.9, "L": 0.1}, {"-F": 0.8, "-G": 0.1, "G": 0.1}),
        ([], {"C-": 0.9, "L-": 0.1}, {"F": 0.8, "G": 0.1}),
    ],
)
def test_two_step_code_is_independent_of_tokenization(
    separator_tokens, group_position, intent_position
):
    row = build_openai_row(group_position, *separator_tokens, intent_position)
    group, intent = normalize_row(row, **TWO_STEP_SETTINGS)["steps"]
    assert group["probabilities"] == approx({"cards": 0.9, "loans": 0.1})
    assert intent["probabilities"] == approx({"lost": 0.8, "stolen": 0.1})


def test_second_step_is_conditional_on_generated_group():
    row = build_openai_row({"L": 0.1, "C": 0.9}, "-F")
    group, intent = normalize_row(row, **TWO_STEP_SETTINGS)["steps"]
    assert (group["prediction"], intent["probabilities"]) == ("loans", {"rate": 1})


def test_steps_use_default_codes_without_tokens_setting():
    row = build_openai_row("C", "-", {"F": 0.5, "G": 0.25})
    steps = normalize_row(row, steps=["group", "intent"])["steps"]
    assert [step["probabilities"] for step in steps] == [{"C": 1}, {"C-F": 0.5, "C-G": 0.25}]


@pytest.mark.parametrize(
    ("tokens", "settings", "expected_message"),
    [
        (["Zebra"], {}, "`options`"),
        (["I", " think", " Zebra"], {}, "`options`"),
        (["Zebra"], {"options": INTENTS}, "none of the dataset's options"),
        (["Zebra"], {"after": "Answer:"}, "responses.after"),
        (['{"', "Zebra", '":"', "A"], {}, "responses.json_field"),
        (['{"', "Zebra", '":"', "A"], {"json_field": "label"}, "0 times"),
        (["<think>", "Zebra", "</think>"], {}, "token limit"),
        (["C", "-", "F", " Zebra"], {}, "responses.steps"),
        (["0", ".", "85", " Zebra"], {"options": ["0", "1"]}, "decimal"),
        (["<think>", "Answer:", " B", " Zebra"], {"after": "Answer:"}, "unfinished"),
        (["A", " Zebra", " is", " late"], {"options": ["A", "B"]}, "sentence"),
        (["A", " $5", " Zebra"], {}, "sentence"),
        (["A", " été", " Zebra"], {}, "sentence"),
        (["C", "'est", " Zebra"], {}, "sentence"),
        (["B", "-grade", " Zebra"], {}, "sentence"),
        (["A", "、", "B", "。Zebra"], {}, "more than one option"),
        (['{"k":"', '","', "a", '":"Zebra"}'], {"json_field": "k"}, "empty"),
        (["A", ",", " B", ".", " Zebra"], {}, "more than one option"),
        (['["', "A", '","', "B", '"]', " Zebra"], {}, "more than one option"),
        (['{"k', '": ["', "A", '"]', " Zebra"], {"json_field": "k"}, "array"),
        ([{"A": 0, "Zebra": 0.5}], {}, "none of the dataset's options"),
        (["C-F", " Zebra"], TWO_STEP_SETTINGS, "two steps"),
        (["C", " Zebra"], TWO_STEP_SETTINGS, "separator"),
        (["C", "-", "Zebra"], TWO_STEP_SETTINGS, "none of the dataset's options"),
    ],
)
def test_cause_of_unreadable_output_does_not_quote_it(tokens, settings, expected_message):
    cause = capture_cause(build_openai_row(*tokens), **settings)
    assert expected_message in cause
    assert "zebra" not in cause.lower()


def test_only_default_codes_are_kept_without_options():
    probabilities = extract_probabilities({"Yes": 0.5, " no": 0.2, "Zebra": 0.1, "555123": 0.1})
    assert probabilities == approx({"yes": 0.5, "no": 0.2})


def test_zero_logprob_with_finite_alternatives_is_renormalized():
    probabilities = extract_probabilities({"A": 1, " A": 0.01, "B": 0.03})
    assert probabilities == approx({"A": 1.01 / 1.04, "B": 0.03 / 1.04})


def test_option_may_be_written_with_json_escapes():
    positions = ('{"k":"', "\\u", {"662": 0.8, "542": 0.2}, "f", '"}')
    probabilities = extract_probabilities(*positions, options=["是", "否"], json_field="k")
    assert probabilities == approx({"是": 0.8, "否": 0.2})


@pytest.mark.parametrize(
    ("response_format", "response", "expected_cause"),
    [
        ("openai", {"object": "error", "code": 400}, "error"),
        ("huggingface", {"error": "The model is loading."}, "error"),
        ("gemini", {"candidates": [{"finishReason": "STOP"}]}, "no content"),
    ],
)
def test_response_without_a_reply_is_unreadable(response_format, response, expected_cause):
    assert expected_cause in capture_cause({"format": response_format, "response": response})
