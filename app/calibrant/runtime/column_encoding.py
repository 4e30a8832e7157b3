"""Encoding a batch's decisions as JSON, with no `Decision` object per row."""

import msgspec
import numpy as np

from calibrant.runtime.decision import DecisionList
from calibrant.runtime.matrix import DecisionColumns

_NUMBER_COLUMNS = ("raw_confidence", "confidence", "score")  # in the order of `Decision`
_TEMPLATE_COLUMNS = ("prediction_indices", "reason_indices", "is_action")
_MIN_ROWS_PER_TEMPLATE = 4
_PLACEHOLDER = b"\0"  # JSON has this byte only as an escape sequence.

_encode_json = msgspec.json.Encoder().encode


def encode_columns(columns: DecisionColumns) -> bytes:
    """Return the JSON of a `DecisionList` of `columns.build_decisions()`.

    Decisions with the same prediction and reason usually differ only in their numbers. Then one of
    them is encoded as a template, whose pieces are joined with each row's numbers.
    """
    arrays = columns.get_arrays()
    numbers = {name: arrays[name] for name in _NUMBER_COLUMNS if name in arrays}
    keys = columns.prediction_indices * len(columns.reasons) + columns.reason_indices
    distinct_keys = np.bincount(keys).nonzero()[0]
    has_other_columns = not arrays.keys() <= {*numbers, *_TEMPLATE_COLUMNS}
    if has_other_columns or len(columns) < _MIN_ROWS_PER_TEMPLATE * len(distinct_keys):
        return _encode_json(DecisionList(columns.build_decisions()))

    template_indices = distinct_keys.searchsorted(keys)
    template_rows = np.empty_like(distinct_keys)
    template_rows[template_indices] = np.arange(len(columns))
    templates = []
    for decision in columns.select_rows(template_rows).build_decisions():
        for name in numbers:
            setattr(decision, name, msgspec.Raw(_PLACEHOLDER))
        templates.append((_encode_json(decision) + b",").split(_PLACEHOLDER))

    stride = 2 * len(numbers) + 1
    parts = [b""] * (stride * len(columns))
    for index, pieces in enumerate(np.array(templates, object).T):
        parts[2 * index :: stride] = pieces[template_indices].tolist()
    for index, values in enumerate(numbers.values()):
        parts[2 * index + 1 :: stride] = _encode_json(values.tolist())[1:-1].split(b",")
    head, _, tail = _encode_json(DecisionList([])).partition(b"[]")
    parts[0], parts[-1] = b"%b[%b" % (head, parts[0]), b"%b]%b" % (parts[-1][:-1], tail)
    return b"".join(parts)
