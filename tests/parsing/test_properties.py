import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calibrant.errors import CalibrantError
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.vendors import RESPONSE_FORMATS
from tests.parsing.helpers import decode_rows, describe_answer

OPTIONS = ["a", "b", "3"]
IDENTIFIERS = st.sampled_from([*OPTIONS, 3, 3.0, "other"])
PROBABILITIES = st.floats(0, 1)
FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | PROBABILITIES
    | IDENTIFIERS
    | st.text(max_size=3),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text(max_size=2), values),
    max_leaves=4,
)


@st.composite
def generate_distributions(draw):
    values = draw(st.lists(st.floats(0, 1) | st.just(0.0), min_size=1, max_size=2))
    values = np.array([*values, draw(st.floats(1e-300, 1))])
    values = values / values.sum() * draw(st.sampled_from([1, 1, 0.999, 0.3, 1.00005]))
    field = draw(st.sampled_from(["probabilities", "logprobs", "logits"]))
    if field == "logits":
        values = np.array([draw(FINITE_FLOATS) for _ in values])
    elif field == "logprobs":
        values = np.array([np.log(value) if value else -9999.0 for value in values])
    if len(values) == len(OPTIONS) and draw(st.booleans()):
        return {field: values.tolist()}
    return {field: dict(zip(draw(st.permutations(OPTIONS)), values.tolist(), strict=False))}


def generate_labelled_rows(outputs, labels=IDENTIFIERS):
    ground_truth = st.fixed_dictionaries({"label": labels}) | st.builds(dict, correct=st.booleans())
    return st.builds(dict.__or__, outputs, ground_truth)


def generate_steps(name):
    return st.builds(
        lambda output, label: output | {"name": name, "label": label},
        generate_distributions(),
        IDENTIFIERS,
    )


BINARY_LABELS = st.sampled_from([0, 1, "1", True, False])
ROW_STRATEGIES = [
    generate_labelled_rows(generate_distributions()),
    generate_labelled_rows(st.builds(dict, confidence=PROBABILITIES, prediction=IDENTIFIERS)),
    generate_labelled_rows(st.builds(dict, score=PROBABILITIES), BINARY_LABELS),
    generate_labelled_rows(st.builds(dict, margin=st.floats(-1e15, 1e15)), BINARY_LABELS),
    st.builds(
        lambda *steps: {"steps": list(steps)}, generate_steps("group"), generate_steps("intent")
    ),
]
OPTIONAL_FIELDS = st.fixed_dictionaries(
    {}, optional={"id": IDENTIFIERS, "weight": st.floats(1e-9, 1e9)}
)
BATCHES = st.one_of(
    st.lists(st.builds(dict.__or__, rows, OPTIONAL_FIELDS), min_size=1, max_size=4)
    for rows in ROW_STRATEGIES
)
FIELD_OVERRIDES = st.dictionaries(
    st.sampled_from(Answer.__struct_fields__),
    JSON_VALUES | st.sampled_from(RESPONSE_FORMATS),
    max_size=2,
)


@given(BATCHES, FIELD_OVERRIDES, st.booleans())
def test_arbitrary_json_yields_valid_answers_or_a_located_error(rows, overrides, is_labelled):
    rows[-1] |= overrides
    try:
        answers = parse_answers(
            decode_rows(rows), labelled=is_labelled, parsing=ParsingSettings(OPTIONS)
        )
    except CalibrantError as error:
        (fault,) = error.faults
        # NaN is a JSON syntax error, so it has no location if it is in an ignored field.
        assert (fault.row == len(rows) - 1 and fault.field) or "not valid JSON" in fault.message
        return
    assert ((answers.confidence >= 0) & (answers.confidence <= 1)).all()
    assert (np.isfinite(answers.weight) & (answers.weight > 0)).all()
    for step in answers.steps:
        listed_mass = np.add.reduceat(np.exp(step.log_probs), step.offsets[:-1])
        np.testing.assert_allclose(listed_mass + np.exp(step.log_remainder), 1, atol=2e-5)


@given(BATCHES)
def test_parsed_row_is_independent_of_batching(rows):
    batch = parse_answers(decode_rows(rows), labelled=True, parsing=ParsingSettings(OPTIONS))
    for index, row in enumerate(rows):
        single = parse_answers(decode_rows([row]), labelled=True, parsing=ParsingSettings(OPTIONS))
        assert describe_answer(single) == describe_answer(batch, index)


@given(BATCHES)
def test_stored_row_round_trips_without_options(rows):
    rows = decode_rows(rows)
    original = parse_answers(rows, labelled=True, parsing=ParsingSettings(OPTIONS))
    stored_json = msgspec.json.encode(rows)
    stored_rows = decode_json(stored_json, list[Answer])
    restored = parse_answers(stored_rows, labelled=True)
    assert msgspec.json.encode(stored_rows) == stored_json
    assert all(
        describe_answer(original, row) == describe_answer(restored, row) for row in range(len(rows))
    )
