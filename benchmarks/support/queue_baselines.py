"""Other ways to spend a labelling budget on a pool.

Each takes labelled answers in random order, reads at most `budget` labels, and returns the
correctness of the answers that it automates, or None if there are none.
"""

from types import SimpleNamespace
from zlib import crc32

import numpy as np
lazy from BARGAIN import BARGAIN_P

from benchmarks.coverage import select_with_calibrant, select_with_tuned_mapie
from benchmarks.support.fitting import fit_default


def select_with_bargain(pool, budget, target):
    """The result includes the answers that BARGAIN labelled and found correct."""
    proxy = SimpleNamespace(
        reset=lambda: None,
        get_preds_and_scores=lambda indices, _: (np.ones(len(indices)), pool.confidence[indices]),
    )
    oracle = SimpleNamespace(
        reset=lambda: None, get_pred=lambda _, indices: pool.correct[indices].astype(int)
    )
    # BARGAIN sorts the pool, so with its default seed every order would get the same draws.
    seed = crc32(pool.confidence.tobytes())
    selector = BARGAIN_P(proxy, oracle, target.delta, target.accuracy, budget, seed=seed)
    indices = selector.process(np.arange(len(pool)))
    return pool.correct[indices] if indices else None


def select_with_mapie(pool, budget, target):
    return select_with_tuned_mapie(pool.take(np.arange(budget)), pool, target)


def select_with_random_sample(pool, budget, target):
    return select_with_calibrant(pool.take(np.arange(budget)), pool, target, fit_default)


BASELINES = {
    "bargain": select_with_bargain,
    "mapie": select_with_mapie,
    "random": select_with_random_sample,
}
