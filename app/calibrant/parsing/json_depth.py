"""The limit on JSON nesting.

The decoders recurse until the C stack is nearly full, so their own limit depends on the platform
and the thread. This check does not.
"""

import msgspec
import numpy as np

from calibrant import limits
from calibrant.errors import CalibrantError, build_limit_error
from calibrant.parsing.schema import Answer, AnswerList

_ASCII_CASE_BIT = 0x20  # `[` and `{` differ only in this bit, as do `]` and `}`.
_BLOCK_BYTES = 64 * 1024  # bounds the memory of the index arrays
_MAX_ANSWER_DEPTH = 4  # an answer, its `steps`, a step, and its probabilities


def check_json_depth(
    document: bytes | str | msgspec.Raw, *, row: int | None = None, decoded: object = None
) -> None:
    """Raise a 413 error if `document` is nested deeper than `limits.MAX_JSON_DEPTH`.

    Measuring the depth costs about as much as decoding, so an upper bound is tried first: the count
    of opening brackets, less those that `decoded` shows to belong to sibling answers.
    """
    if len(document) <= limits.MAX_JSON_DEPTH:
        return
    data = document.encode(errors="replace") if isinstance(document, str) else bytes(document)
    codes = np.frombuffer(data, np.uint8)
    bracket_count = np.count_nonzero(codes == ord("[")) + np.count_nonzero(codes == ord("{"))
    if bracket_count <= limits.MAX_JSON_DEPTH:
        return
    depth_bound = bracket_count - _count_answer_containers(decoded) + _MAX_ANSWER_DEPTH
    if depth_bound > limits.MAX_JSON_DEPTH and measure_json_depth(data) > limits.MAX_JSON_DEPTH:
        raise build_depth_error(row)


def measure_json_depth(data: bytes) -> int:
    """Return the maximum nesting depth of UTF-8 JSON. Brackets in strings do not count."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    max_depth = depth = quote_count = 0
    for start in range(0, len(data), _BLOCK_BYTES):
        codes = np.frombuffer(data[start : start + _BLOCK_BYTES], np.uint8)
        folded = codes | _ASCII_CASE_BIT
        is_opening = folded == ord("{")
        bracket_indices = np.flatnonzero(is_opening | (folded == ord("}")))
        quote_indices = np.flatnonzero(codes == ord('"'))
        is_outside_string = (quote_count + quote_indices.searchsorted(bracket_indices)) % 2 == 0
        changes = np.where(is_opening[bracket_indices[is_outside_string]], 1, -1)
        max_depth = max(max_depth, depth + int(changes.cumsum().max(initial=0)))
        depth, quote_count = depth + int(changes.sum()), quote_count + len(quote_indices)
    return max_depth


def build_depth_error(row: int | None) -> CalibrantError:
    message = f"The JSON exceeds the limit of {limits.MAX_JSON_DEPTH:,} nested arrays and objects."
    return build_limit_error(message, row=row)


def _count_answer_containers(decoded: object) -> int:
    """Return a lower bound on the arrays and objects in a decoded list of answers; else 0."""
    rows = decoded.answers if isinstance(decoded, AnswerList) else decoded
    if not (isinstance(rows, list) and rows and isinstance(rows[0], Answer)):
        return 0
    step_lists = [row.steps for row in rows if row.steps] if rows[0].steps else []
    outputs = rows + [step for steps in step_lists for step in steps]
    distributions = [1 for o in outputs if o.probabilities or o.logprobs or o.logits]
    return len(step_lists) + len(outputs) + len(distributions)
