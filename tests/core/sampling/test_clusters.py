import numpy as np
import pytest

from calibrant.core.sampling.clusters import find_clusters
from tests.core.calibration.shapes import generate_rows, map_probabilities, simulate_confidences
from tests.support.answers import build_answers


def count_observations(rows):
    return find_clusters(build_answers(rows)).is_representative.sum()


def simulate_rounded_rows(row_count, decimals, seed=0):
    rows = simulate_confidences(np.random.default_rng(seed), row_count)
    return [row | {"confidence": round(row["confidence"], decimals)} for row in rows]


@pytest.mark.parametrize("shape", ["full distribution", "confidence", "score", "margin", "chain"])
def test_copies_of_detailed_rows_join_their_original(shape):
    rows = generate_rows(shape)
    clusters = find_clusters(build_answers(rows + rows[:20]))
    assert clusters.representatives.tolist() == [*range(len(rows)), *range(20)]


def test_detailed_distribution_is_one_observation_at_any_copy_count():
    rows = generate_rows("full distribution")
    assert count_observations(rows + rows[:1] * 100) == len(rows)


def test_copy_is_recognised_with_another_weight_and_option_order():
    rows = generate_rows("full distribution")
    copies = map_probabilities(rows[:20], lambda options: dict(reversed(options.items())))
    assert count_observations(rows + [row | {"weight": 2} for row in copies]) == len(rows)


@pytest.mark.parametrize("copy_count", [2, 5])
@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_repeated_file_of_rounded_scores_counts_once(copy_count, decimals):
    rows = simulate_rounded_rows(400, decimals)
    assert count_observations(rows * copy_count) == count_observations(rows)


@pytest.mark.parametrize("repeated_count", [60, 200])
def test_free_text_identifies_copies_despite_a_constant_confidence(repeated_count):
    rows = [{"confidence": 0.9, "prediction": f"text {i}", "correct": True} for i in range(200)]
    assert count_observations(rows + rows[:repeated_count]) == 200


def test_point_mass_among_detailed_scores_is_not_a_copy():
    rows = generate_rows("confidence") + [{"confidence": 0.98765432, "correct": True}] * 50
    assert count_observations(rows) == len(rows)


def test_constant_classifier_has_no_copies():
    assert count_observations([{"confidence": 0.9, "correct": c} for c in (True, False)] * 4) == 8


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("decimals", [1, 2])
def test_independent_rounded_scores_have_no_copies(decimals, seed):
    assert count_observations(simulate_rounded_rows(770, decimals, seed)) == 770


@pytest.mark.parametrize("decimals", [3, 4])
def test_few_coincidences_of_finely_rounded_scores_are_taken_for_copies(decimals):
    assert count_observations(simulate_rounded_rows(770, decimals)) >= 0.94 * 770


def test_replicated_file_is_recognised_despite_a_stray_row():
    rows = simulate_rounded_rows(400, decimals=1)
    assert count_observations(rows * 2 + rows[:1]) == len(rows) + 1


def test_detailed_file_counts_once_at_any_replication_factor():
    rows = simulate_confidences(np.random.default_rng(0), 400)
    assert count_observations(rows * 11) == count_observations(rows)
