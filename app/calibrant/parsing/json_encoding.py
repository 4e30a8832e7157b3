"""Encoding of Python values, including NumPy, pandas and pydantic objects, as JSON."""

import math
import sys
from collections.abc import Mapping
from datetime import date
from typing import Any

import msgspec

from calibrant.errors import build_input_error
from calibrant.parsing.json_depth import build_depth_error

LOG_ZERO = -9999.0  # the value that vendors report for log(0)

# msgspec would write null, which means "unset". This literal is valid JSON, so the decoder skips
# it in an ignored field, and otherwise reports a non-finite number with its row and field.
_NON_FINITE_NUMBER = msgspec.Raw(b"1e999")
_LOG_SCALE_FIELDS = frozenset(
    [
        "logprobs",
        "logits",
        "logprob",
        "token_logprobs",
        "top_logprobs",
        "logProbability",
        "log_probability",
    ]
)


def encode_json(value: object, *, row: int | None = None) -> bytes:
    """Return `value` as JSON. `row` locates any error.

    A float32 is widened exactly. A log-probability or logit of -inf becomes `LOG_ZERO`, and any
    other non-finite number becomes a literal that `decode_json` rejects.
    """
    try:
        encoded = _encoder.encode(value)
        if b"null" not in encoded:  # Fast path: `value` has no non-finite number.
            return encoded
    except TypeError, ValueError, RecursionError:
        pass  # `_normalize_value` converts more types of keys, and names the field in its errors.
    try:
        return _encoder.encode(_normalize_value(value, row, "", is_log_scale=False))
    except RecursionError:
        raise build_depth_error(row) from None
    except UnicodeEncodeError:
        raise build_input_error("A string contains an unpaired surrogate.", row=row) from None


def convert_object(value: Any) -> Any:
    """Return the built-in equivalent of a library's object, or raise TypeError."""
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Series):  # In pandas, NaN marks a missing value.
            if isinstance(value.index, pandas.RangeIndex):
                return value.tolist()
            return value.dropna().to_dict()
    if hasattr(value, "tolist"):
        # `tolist` returns a NumPy longdouble unchanged.
        return float(value) if type(converted := value.tolist()) is type(value) else converted
    if hasattr(value, "model_dump"):  # The aliases are the field names of the vendor's HTTP API.
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    for method_name in ("to_dict", "to_list"):
        if hasattr(value, method_name):
            return getattr(value, method_name)()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    for builtin_type in (str, int, float):
        if isinstance(value, builtin_type):
            return builtin_type(value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be converted to JSON.")


_encoder = msgspec.json.Encoder(enc_hook=convert_object, decimal_format="number")


def _normalize_value(value: Any, row: int | None, field: str, *, is_log_scale: bool) -> Any:
    """Return `value` as built-in types, without non-finite numbers. `field` is its JSON path."""
    if value is None or type(value) in (str, int, bool, msgspec.Raw):
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            return value
        return LOG_ZERO if is_log_scale and value == -math.inf else _NON_FINITE_NUMBER
    if isinstance(value, dict):
        return {
            str(key): _normalize_value(
                item,
                row,
                f"{field}.{key}" if field else str(key),
                is_log_scale=is_log_scale or key in _LOG_SCALE_FIELDS,
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_normalize_value(item, row, field, is_log_scale=is_log_scale) for item in value]
    try:
        converted = msgspec.to_builtins(value, enc_hook=convert_object)
    except TypeError as error:
        raise build_input_error(str(error), row=row, field=field or None) from None
    return _normalize_value(converted, row, field, is_log_scale=is_log_scale)
