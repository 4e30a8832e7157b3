"""Encoding of one answer, which may be or contain an object of a vendor's SDK."""

from collections.abc import Iterable
from typing import Any

from calibrant.errors import build_input_error
from calibrant.parsing.json_encoding import convert_object, encode_json

_FORMATS_BY_PACKAGE = {
    "openai.": "openai",
    "litellm.": "openai",
    "together.": "openai",
    "ollama.": "ollama",
    "google.genai.": "gemini",
    "huggingface_hub.inference._generated.types.chat_completion.": "openai",
    "huggingface_hub.inference._generated.types.text_classification.": "huggingface",
    "huggingface_hub.inference._generated.types.zero_shot_classification.": "huggingface",
}


def encode_answer(answer: object, *, row: int | None = None) -> bytes:
    """Return the JSON of a mapping, pandas row, dataclass, pydantic model or SDK response."""
    return encode_json(convert_answer(answer, row), row=row)


def join_answers(encoded_answers: Iterable[bytes]) -> bytes:
    return b'{"answers":[%b]}' % b",".join(encoded_answers)


def convert_answer(answer: Any, row: int | None) -> dict[str, Any]:
    """Return the answer's fields, with the `format` that the type of its `response` implies."""
    if type(answer) is not dict:
        answer = {"response": answer} if infer_format(answer) else _extract_fields(answer, row)
    if (
        "response" in answer
        and answer.get("format") is None
        and (response_format := infer_format(answer["response"]))
    ):
        return {**answer, "format": response_format}
    fields: dict[str, Any] = answer
    return fields


def infer_format(response: object) -> str | None:
    """Return the `format` of an SDK's response object, or None for any other value."""
    if isinstance(response, list) and response:  # Hugging Face returns one object per label.
        response = response[0]
    module_name = f"{type(response).__module__}."
    formats = (
        name for prefix, name in _FORMATS_BY_PACKAGE.items() if module_name.startswith(prefix)
    )
    return next(formats, None)


def _extract_fields(answer: Any, row: int | None) -> dict[str, Any]:
    """Convert only the top level, so that `response` keeps its type."""
    if hasattr(answer, "_asdict"):  # a named tuple, such as a row of `DataFrame.itertuples`
        fields = answer._asdict()
    elif hasattr(answer, "__dataclass_fields__"):
        fields = {name: getattr(answer, name) for name in answer.__dataclass_fields__}
    elif hasattr(answer, "model_dump"):
        fields = dict(answer)
    else:
        try:
            fields = convert_object(answer)
        except TypeError:
            fields = None
    if not isinstance(fields, dict):
        raise build_input_error(
            "An answer must be a mapping, such as {'confidence': 0.9}, or a response object of a "
            f"vendor's SDK; got {type(answer).__name__}.",
            row=row,
        )
    return fields
