import numpy as np
import pytest
from pytest import approx

from calibrant.core.sampling.fingerprints import (
    SKETCH_BYTES,
    Fingerprints,
    Overlap,
    compute_row_fingerprints,
)

DETAILED = 15  # decimals
IDENTIFIED_ROWS = pytest.mark.parametrize(
    ("decimals", "has_ids"), [(DETAILED, True), (DETAILED, False), (1, True)]
)
ALL_ROWS = pytest.mark.parametrize(
    ("decimals", "has_ids"), [(DETAILED, True), (DETAILED, False), (1, True), (1, False)]
)


def simulate_rows(row_count, decimals=DETAILED, has_ids=True, seed=0):
    """Return a list of (id, confidence, correct)."""
    rng = np.random.default_rng(seed)
    confidence = rng.beta(4, 1, row_count).round(decimals)
    ids = [f"{seed}-{index}" if has_ids else None for index in range(row_count)]
    return list(zip(ids, confidence, rng.random(row_count) < confidence, strict=True))


def hash_rows(rows):
    ids, confidence, correct = zip(*rows, strict=True)
    return compute_row_fingerprints(ids, np.array(confidence), np.array(correct))


def build_fingerprints(rows):
    return Fingerprints.from_rows(hash_rows(rows))


def measure_overlap(later_rows, earlier_rows):
    return build_fingerprints(later_rows).measure_overlap(build_fingerprints(earlier_rows))


@ALL_ROWS
def test_fingerprints_are_independent_of_row_order(decimals, has_ids):
    rows = simulate_rows(500, decimals, has_ids)
    assert build_fingerprints(rows[::-1]).to_bytes() == build_fingerprints(rows).to_bytes()


@ALL_ROWS
def test_superset_and_subset_share_the_smaller_sample(decimals, has_ids):
    rows = simulate_rows(800, decimals, has_ids)
    assert measure_overlap(rows, rows[:500]) == Overlap(500, is_subset=True)
    assert measure_overlap(rows[:500], rows) == Overlap(500, is_subset=False)


@IDENTIFIED_ROWS
def test_partial_overlap_of_identified_rows_is_counted(decimals, has_ids):
    rows = simulate_rows(800, decimals, has_ids)
    assert measure_overlap(rows[200:], rows[:500]) == (approx(300, abs=3), False)


@pytest.mark.parametrize("has_ids", [True, False])
def test_partial_overlap_is_recognised_when_most_scores_are_anonymous(has_ids):
    rows = simulate_rows(6000, decimals=4, has_ids=has_ids)
    assert measure_overlap(rows[1000:], rows[:5000]).shared_count == approx(4000, rel=0.1)


def test_partial_overlap_is_recognised_beside_a_saturated_confidence():
    rows = [
        (None, 1.0, True) if index % 4 else row for index, row in enumerate(simulate_rows(1200))
    ]
    assert measure_overlap(rows[200:], rows[:1000]).shared_count == approx(800, rel=0.02)


def test_detailed_rows_are_recognised_under_new_ids():
    rows = simulate_rows(500)
    renamed = [(index, *row[1:]) for index, row in enumerate(rows)]
    assert measure_overlap(renamed, rows) == Overlap(500, is_subset=True)


@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("decimals", [1, 2, 3, 4, DETAILED])
def test_independent_samples_are_unrelated(decimals, has_ids, seed):
    later, earlier = (simulate_rows(770, decimals, has_ids, s) for s in (seed, 0))
    assert measure_overlap(later, earlier) == (approx(0, abs=0.3 * 770), False)


@IDENTIFIED_ROWS
def test_corrected_labels_keep_the_rows_shared_but_are_not_growth(decimals, has_ids):
    rows = simulate_rows(500, decimals, has_ids)
    corrected = [(*row[:2], not row[2]) for row in rows[:50]] + rows[50:]
    assert measure_overlap(corrected, rows) == Overlap(500, is_subset=False)


def test_sketch_estimates_the_overlap_of_a_large_sample():
    rows = simulate_rows(15_000)
    sketch = Fingerprints.from_bytes(
        build_fingerprints(rows[:10_000]).to_bytes()[:SKETCH_BYTES], 10_000
    )
    assert build_fingerprints(rows).measure_overlap(sketch) == Overlap(10_000, is_subset=True)
    overlap = build_fingerprints(rows[4000:]).measure_overlap(sketch)
    assert overlap == (approx(6000, abs=350), False)


def test_membership_marks_only_the_earlier_rows():
    rows = simulate_rows(100)
    is_member = build_fingerprints(rows[:60]).find_members(hash_rows(rows))
    assert is_member.tolist() == [True] * 60 + [False] * 40


def test_empty_set_shares_no_rows():
    empty = Fingerprints.from_bytes(b"", 0)
    assert empty.measure_overlap(build_fingerprints(simulate_rows(10))) == Overlap(0, False)
