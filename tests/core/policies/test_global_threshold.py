import numpy as np
import pytest

from calibrant.core.policies.global_threshold import GlobalThresholdPolicy

CONFIDENCE = np.array([0, np.nextafter(0.9, 0), 0.9, 1])


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        pytest.param(0.9, [False, False, True, True], id="inclusive to the last bit"),
        pytest.param(0.0, [True, True, True, True], id="zero acts on all"),
        pytest.param(1.0, [False, False, False, True], id="one acts on a confidence of one"),
        pytest.param(None, [False, False, False, False], id="none defers all"),
    ],
)
def test_policy_acts_at_or_above_its_threshold(threshold, expected):
    assert GlobalThresholdPolicy(threshold).select_actions(CONFIDENCE).tolist() == expected


def test_empty_batch_gives_an_empty_mask():
    actions = GlobalThresholdPolicy(0.9).select_actions(np.zeros(0))
    assert (actions.shape, actions.dtype) == ((0,), bool)
