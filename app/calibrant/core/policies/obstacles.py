"""Settings that a calibration set or a pool cannot test, whatever its labels."""

from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import PolicySettings


def find_obstacle(
    settings: PolicySettings, pair: OptionPair | None, *, has_segments: bool
) -> str | None:
    if settings.needs_two_options and pair is None:
        return (
            "Every answer is deferred: `min_recall` and `min_precision` need exactly two options. "
            "Set `options`, or remove these settings."
        )
    if not has_segments and any(group.segments for group in settings.groups):
        return (
            "Every answer is deferred: the groups name segments, and these answers have none. "
            "Send the answers again with the `segment_field`, and refit."
        )
    return None
