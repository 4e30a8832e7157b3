"""Which of two options is rare, given labels that are no random sample.

An option counts as rare until the labels show that it is common.
"""

from collections.abc import Sequence

import numpy as np

from calibrant.core.answers import AnswerShape
from calibrant.core.arrays import BoolArray
from calibrant.core.policies.option_pairs import (
    get_listed_options,
    get_positive_option,
    is_option_pair,
)
from calibrant.core.policies.recall import RARE_OPTION_SHARE
from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.streams.subsets import find_predictions, find_true_positives
from calibrant.core.risk_control.sequential.stream import (
    CORRECT,
    UNLABELLED,
    LabelStream,
    count_leading,
)

# By Wald's bound, an option with 5% of the traffic ever gains this lead with probability < 1e-4.
COMMON_OPTION_MARGIN = 8  # labels

# Of the deferred answers that predict an option, this fraction is presumed to be right. That may
# supply at most half of the share that makes the option common.
PRESUMED_PRECISION = 1 / 8


def is_positive_common(stream: LabelStream, pair: OptionPair, settings: PolicySettings) -> bool:
    """Return whether some prefix of the stream has clearly more than the rare share of positives.

    An unlabelled answer counts as negative, so no choice of labels can inflate the share, and a
    new label never reverses the result.
    """
    is_positive = find_true_positives(stream, pair, settings)[stream.is_independent]
    lead = np.cumsum(is_positive - RARE_OPTION_SHARE)
    return bool(lead.max(initial=0) >= COMMON_OPTION_MARGIN)


def list_common_options(
    stream: LabelStream, pair: OptionPair, settings: PolicySettings
) -> list[str]:
    orders = pair, OptionPair(*reversed(pair))
    return [order.positive for order in orders if is_positive_common(stream, order, settings)]


def is_presumed_common(
    stream: LabelStream, option: str, settings: PolicySettings, is_action: BoolArray
) -> bool:
    """Return whether the correct actions on `option` make it common, or nearly so.

    `is_action`, of shape (n,), marks the certified answers, whose labels estimate their precision.
    """
    is_predicted = find_predictions(stream, [option], settings)[: len(stream.bins)]
    outcomes = stream.outcomes[is_predicted & is_action & stream.is_independent]
    outcomes = outcomes[: count_leading(outcomes != UNLABELLED)]
    precision = (outcomes == CORRECT).sum() / (len(outcomes) + 1)
    presumed_share = PRESUMED_PRECISION * (is_predicted & ~is_action).mean()
    share = precision * (is_predicted & is_action).mean()
    return bool(share + min(presumed_share, RARE_OPTION_SHARE / 2) >= RARE_OPTION_SHARE)


def compute_predicted_share(stream: LabelStream, option: str, settings: PolicySettings) -> float:
    """Return the fraction of the design set that predicts `option`."""
    return float(find_predictions(stream, [option], settings)[len(stream.bins) :].mean())


def find_stream_pair(
    stream: LabelStream,
    shape: AnswerShape,
    fitted_options: Sequence[str] | None,
    settings: PolicySettings,
) -> OptionPair | None:
    """Return the options if there are two. Unless the settings or `shape` name the positive one,
    it is the one not shown common, or else the less often predicted.
    """
    options = get_listed_options(shape, fitted_options, settings) or stream.option_pair.tolist()
    if not is_option_pair(shape, options):
        return None
    positive = get_positive_option(shape, settings)
    if positive in options:
        return OptionPair(*sorted(options, key=lambda option: option != positive))
    common_options = list_common_options(stream, OptionPair(*options), settings)

    def rank_option(option: str) -> tuple[bool, float, str]:
        return option in common_options, compute_predicted_share(stream, option, settings), option

    return OptionPair(*sorted(options, key=rank_option))
