from collections import Counter

import msgspec
import numpy as np
import pytest
from msgspec import structs

from calibrant.runtime.column_encoding import encode_columns
from calibrant.runtime.matrix import DecisionColumns

ROW_COUNT = 200
RNG = np.random.default_rng(0)
REASON_INDICES = RNG.choice([0, 1, 3], ROW_COUNT).astype(np.int8)
COLUMNS = DecisionColumns(
    options=["", "unused", 'é,"[]\\%b\n\0', *map(str, range(100))],
    reasons=["no_threshold", "meets_threshold", "unknown_option", "no_threshold"],
    threshold=0.9,
    calibrator=3,
    prediction_indices=RNG.choice([0, 2, 102], ROW_COUNT).astype(np.int32),
    raw_confidence=RNG.choice([0, 1, 1e-300, 0.1], ROW_COUNT),
    confidence=RNG.random(ROW_COUNT),
    is_action=REASON_INDICES == 1,
    reason_indices=REASON_INDICES,
)


@pytest.mark.parametrize("row_count", [1, ROW_COUNT])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"confidence": None, "threshold": None, "calibrator": None},
        {"score": RNG.random(ROW_COUNT)},
        {"thresholds": RNG.random(ROW_COUNT).astype(object)},
        {"groups": RNG.choice(["a", "b"], ROW_COUNT).astype(object)},
    ],
    ids=["plain", "no-calibrator", "score", "thresholds", "groups"],
)
def test_columns_and_decisions_give_the_same_json_and_counts(changes, row_count):
    columns = structs.replace(COLUMNS, **changes).select_rows(slice(row_count))
    decisions = columns.build_decisions()
    assert encode_columns(columns) == msgspec.json.encode({"decisions": decisions})
    assert dict(columns.count_reasons()) == Counter(decision.reason for decision in decisions)
