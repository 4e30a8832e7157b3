import pickle

import polars as pl
import pytest
from msgspec.structs import replace

from calibrant import Decision, Decisions
from calibrant.runtime.decision import StepDetail

ACTION = Decision("t1", "refund", 0.99, 0.98, "act", "meets_threshold", 0.9, 1, False, False)
DEFERRAL = Decision(None, None, 0.6, None, "defer", "no_calibrator", None, None, False, False)


def test_behaves_as_read_only_sequence():
    decisions = Decisions([ACTION, DEFERRAL, DEFERRAL])
    assert (len(decisions), decisions[0], decisions[-1]) == (3, ACTION, DEFERRAL)
    assert decisions[:2] == Decisions([ACTION, DEFERRAL]) == [ACTION, DEFERRAL]
    assert decisions != decisions[:2]
    assert pickle.loads(pickle.dumps(decisions)) == decisions
    assert repr(decisions) == "<Decisions: 1 act, 2 defer>"
    with pytest.raises(IndexError):
        decisions[3]
    with pytest.raises(TypeError):
        decisions[0] = DEFERRAL


@pytest.mark.parametrize("rows", [[], [DEFERRAL], [DEFERRAL, ACTION]])
def test_numeric_columns_are_floats_even_if_null(rows):
    pandas_frame, polars_frame = Decisions(rows).to_pandas(), Decisions(rows).to_polars()
    assert pandas_frame.shape == polars_frame.shape == (len(rows), 10)
    assert pandas_frame["threshold"].dtype == float
    assert polars_frame["threshold"].dtype == pl.Float64


def test_detail_columns_keep_the_options_of_every_row():
    rows = [
        replace(ACTION, probabilities=values, steps=[StepDetail("answer", values)])
        for values in [{"a": 1.0}] * 200 + [{"b": 0.5}]
    ]
    assert Decisions(rows).to_pandas()["probabilities"].iloc[-1] == {"b": 0.5}
    last_row = Decisions(rows).to_polars().row(-1, named=True)
    assert last_row["probabilities"] == last_row["steps"][0]["probabilities"]
    assert last_row["probabilities"] == {"a": None, "b": 0.5}
