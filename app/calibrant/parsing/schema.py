"""The JSON schema of an answer, in requests and in storage."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, defstruct, field

from calibrant import limits

MAX_WEIGHT = 1e9
ZERO_WEIGHT_ADVICE = (
    "In an export, a weight of 0 marks an answer that the labelling queue chose. Such rows are not "
    "a random sample: remove them."
)

BoundedText = Annotated[str, Meta(min_length=1, max_length=limits.MAX_TEXT_LENGTH)]
Identifier = BoundedText | int | float  # An integer is equivalent to its decimal string.
OptionValues = dict[str, float] | list[float]
# The value of a segment or a feature. Parsing narrows it, as a stored field can change its role.
NamedValue = Annotated[str, Meta(max_length=limits.MAX_TEXT_LENGTH)] | int | float | bool | None

MAX_CACHED_TYPES = 1_024

# The fields that can hold a classifier's output. Each answer and each step sets exactly one.
STEP_OUTPUT_FIELDS = ("probabilities", "logprobs", "logits", "confidence")
ANSWER_OUTPUT_FIELDS = (*STEP_OUTPUT_FIELDS, "score", "margin", "steps")
NESTED_FIELDS = ("probabilities", "logprobs", "logits", "steps", "response")


class QueryOnlyField:
    """The type of a field that is valid only as a query parameter. Decoding it always fails."""


class ClassifierOutput(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A classifier's output at one step, with its ground truth."""

    probabilities: OptionValues | None = None
    logprobs: OptionValues | None = None
    logits: OptionValues | None = None
    confidence: float | None = None
    prediction: Identifier | bool | None = None
    label: Identifier | bool | None = None
    correct: bool | None = None


class StepOutput(ClassifierOutput, kw_only=True):
    """One step of a multi-step answer, such as the group that is predicted before an intent."""

    name: BoundedText


class Answer(ClassifierOutput, kw_only=True):
    """A classifier's output for one input. Set exactly one of `probabilities`, `logprobs`,
    `logits`, `confidence`, `score`, `margin` and `steps`, or send a vendor's `response` with its
    `format`: openai, ollama, llama.cpp, gemini, huggingface or typesafe. Other fields are ignored
    and never stored, unless the dataset's `segment_field` or `feature_fields` names them.
    """

    id: Identifier | None = None
    score: float | None = None
    margin: float | None = None
    steps: Annotated[list[StepOutput], Meta(min_length=1, max_length=limits.MAX_STEPS)] | None = (
        None
    )
    weight: Annotated[float, Meta(ge=1 / MAX_WEIGHT, le=MAX_WEIGHT)] = 1.0
    format: str | None = None
    response: Raw | UnsetType = UNSET
    custom_id: Raw | UnsetType = UNSET  # the id in a line of an OpenAI Batch output file

    revision: QueryOnlyField | None = None
    target_accuracy: QueryOnlyField | None = None
    assurance: QueryOnlyField | None = None

    # `build_answer_type` overrides these in a subclass.
    segment_field: ClassVar[str | None] = None
    feature_fields: ClassVar[tuple[str, ...]] = ()
    attribute_by_name: ClassVar[dict[str, str]] = {}


# The names that `segment_field` and `feature_fields` cannot have. Exports add the last three.
RESERVED_FIELDS = frozenset([*Answer.__struct_fields__, "audit", "decided_at", "undecidable"])


class AnswerList(Struct, forbid_unknown_fields=True):
    answers: list[Answer]


@lru_cache(MAX_CACHED_TYPES)
def build_answer_type(segment_field: str | None, feature_fields: tuple[str, ...]) -> type[Answer]:
    """Return `Answer` plus the named fields, which are encoded and stored under the same names."""
    names = dict.fromkeys(filter(None, (segment_field, *feature_fields)))
    if not names:
        return Answer
    attribute_by_name = {name: f"named_{index}" for index, name in enumerate(names)}
    fields: list[Any] = [
        (attribute, NamedValue, field(default=None, name=name))
        for name, attribute in attribute_by_name.items()
    ]
    namespace = {
        "segment_field": segment_field,
        "feature_fields": feature_fields,
        "attribute_by_name": attribute_by_name,
    }
    answer_type: Any = defstruct(
        "Answer", fields, bases=(Answer,), namespace=namespace, kw_only=True, omit_defaults=True
    )
    return answer_type  # type: ignore[no-any-return]


def build_array_type(answer_type: type[Answer]) -> type[list[Answer]]:
    return list[answer_type]  # type: ignore[valid-type]


@lru_cache(MAX_CACHED_TYPES)
def build_envelope_type(answer_type: type[Answer]) -> type[AnswerList]:
    """Return `AnswerList` for answers of `answer_type`."""
    fields = [("answers", build_array_type(answer_type))]
    return defstruct("AnswerList", fields, bases=(AnswerList,))  # type: ignore[return-value]
