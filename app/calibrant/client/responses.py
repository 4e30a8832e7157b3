"""Responses as typed results and as the service's exceptions.

Decoding ignores unknown fields and accepts unknown values of a `Literal`, such as a new `reason`,
so that a client keeps working with a newer service. msgspec and pydantic reject the latter.
"""

import dataclasses
from contextlib import suppress
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints, is_typeddict

import httpx2
import msgspec

from calibrant import errors
from calibrant.client.errors import UnexpectedResponseError
from calibrant.errors import CalibrantError, Fault

# The exceptions from `convert_value` if a JSON value has another structure than its type.
_DECODING_ERRORS = (ValueError, TypeError, KeyError, AttributeError)

_ERROR_TYPE_BY_STATUS = {
    value.status: value
    for value in vars(errors).values()
    if isinstance(value, type) and issubclass(value, CalibrantError) and "status" in vars(value)
}


def is_json_lines(response: httpx2.Response) -> bool:
    return response.is_success and _get_media_type(response) == "application/x-ndjson"


def is_problem(response: httpx2.Response) -> bool:
    """Return whether `response` is an error from the service itself, and not from a proxy."""
    return not isinstance(build_response_error(response), UnexpectedResponseError)


def decode_result[Result](
    response: httpx2.Response, result_type: type[Result], field: str | None = None
) -> Result:
    """Decode the body of a 2xx response, or its `field`, as `result_type`."""
    if isinstance(result_type, msgspec.StructMeta):
        with suppress(ValueError):  # Decisions take this faster path.
            return msgspec.json.decode(response.content, type=result_type)
    try:
        body = msgspec.json.decode(response.content, type=dict[str, Any])
        result: Result = convert_value(body if field is None else body[field], result_type)
    except _DECODING_ERRORS as error:
        raise build_unexpected_response_error(response) from error
    return result


def build_response_error(response: httpx2.Response) -> CalibrantError:
    """Return the exception that the service raised, from its problem response (RFC 9457)."""
    try:
        problem = msgspec.json.decode(response.content)
        error = _ERROR_TYPE_BY_STATUS.get(response.status_code, CalibrantError)(
            str(problem["code"]),
            str(problem["detail"]),
            tuple(convert_value(problem.get("errors") or [], list[Fault])),
            tuple(map(str, problem.get("parameters") or ())),
        )
    except _DECODING_ERRORS:
        return build_unexpected_response_error(response)
    error.status = response.status_code
    return error


def build_unexpected_response_error(response: httpx2.Response) -> UnexpectedResponseError:
    error = UnexpectedResponseError(
        "unexpected_response",
        f"{format_origin(response.url)} returned status {response.status_code} with a body that is "
        "not a Calibrant response.",
    )
    error.status = response.status_code
    return error


def format_origin(url: httpx2.URL) -> str:
    """Return the scheme, host and port, without credentials."""
    return f"{url.scheme}://{url.netloc.decode()}"


def _get_media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0]


def convert_value(value: Any, annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if value is None:
        return None
    if isinstance(annotation, TypeAliasType):
        return convert_value(value, annotation.__value__)
    if origin is UnionType:
        members = [member for member in arguments if member is not NoneType]
        return convert_value(value, members[0]) if len(members) == 1 else value
    if origin in (list, tuple):  # Every tuple in a response is homogeneous.
        return origin(convert_value(item, arguments[0]) for item in value)
    if origin is dict:
        return {key: convert_value(item, arguments[1]) for key, item in value.items()}
    if annotation is datetime:
        return datetime.fromisoformat(value)
    if field_types := _get_field_types(annotation):
        fields = {
            name: convert_value(item, field_types[name])
            for name, item in value.items()
            if name in field_types
        }
        return annotation(**fields)
    return value


@cache
def _get_field_types(annotation: Any) -> dict[str, Any]:
    """Return the fields of a dataclass, struct, `TypedDict` or pydantic model; otherwise none."""
    if model_fields := getattr(annotation, "model_fields", None):
        return {name: field.annotation for name, field in model_fields.items()}
    is_record = (
        dataclasses.is_dataclass(annotation)
        or isinstance(annotation, msgspec.StructMeta)
        or is_typeddict(annotation)
    )
    return get_type_hints(annotation) if is_record else {}
