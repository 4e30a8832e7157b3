"""Whether a classifier has exactly two options, and which of them is positive by default."""

from collections.abc import Sequence

from calibrant.core.answers import UNNAMED_OPTION, AnswerShape
from calibrant.core.policies.settings import PolicySettings

BINARY_OPTIONS = ("1", "0")  # the positive one first


def get_listed_options(
    shape: AnswerShape, fitted_options: Sequence[str] | None, settings: PolicySettings
) -> Sequence[str] | None:
    """Return every possible prediction, or None if they are not all known."""
    if shape[-1].kind.is_binary:
        return settings.binary_options or BINARY_OPTIONS
    allowed = [option for option in settings.allowed_options or () if option != UNNAMED_OPTION]
    return allowed or fitted_options


def is_option_pair(shape: AnswerShape, options: Sequence[str]) -> bool:
    return len(shape) == 1 and len(options) == 2 and UNNAMED_OPTION not in options


def get_positive_option(shape: AnswerShape, settings: PolicySettings) -> str | None:
    return settings.positive_option or (BINARY_OPTIONS[0] if shape[-1].kind.is_binary else None)
