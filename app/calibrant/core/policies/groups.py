"""Assigning answers to rules, by their prediction and their segment."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from calibrant.core.answers import NO_SEGMENT, Predictions
from calibrant.core.arrays import IntArray

NO_RULE = -1


class Selector(Protocol):
    @property
    def options(self) -> Collection[str] | None: ...
    @property
    def segments(self) -> Collection[str] | None: ...


class _Matcher(NamedTuple):
    options: frozenset[str] | None
    segments: frozenset[str] | None


class Router:
    def __init__(self, selectors: Iterable[Selector]) -> None:
        self._matchers = [
            _Matcher(_convert_to_set(selector.options), _convert_to_set(selector.segments))
            for selector in selectors
        ]

    def assign_rules(self, predictions: Predictions) -> IntArray:
        """Return the index of the first selector that each answer matches, or NO_RULE."""
        options, option_indices, segments = predictions
        segment_names: Sequence[str | None] = [None, *(segments.names if segments else ())]
        keys = option_indices.astype(np.int64) * len(segment_names)
        if segments:
            keys += segments.indices - NO_SEGMENT
        distinct_keys, key_indices = np.unique(keys, return_inverse=True)
        pairs = (divmod(key, len(segment_names)) for key in distinct_keys.tolist())
        rule_indices = [self._find_rule(options[i], segment_names[j]) for i, j in pairs]
        return np.array(rule_indices, np.int64)[key_indices]

    def _find_rule(self, option: str, segment: str | None) -> int:
        for index, (options, segments) in enumerate(self._matchers):
            if (options is None or option in options) and (segments is None or segment in segments):
                return index
        return NO_RULE


def _convert_to_set(names: Collection[str] | None) -> frozenset[str] | None:
    return None if names is None else frozenset(names)
