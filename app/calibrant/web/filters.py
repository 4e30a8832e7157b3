"""Jinja filters that format values for display. A missing value is shown as an en dash."""

import re
from datetime import datetime
from math import ceil, log10

from markupsafe import Markup, escape

from calibrant import formatting

MISSING_VALUE = "\N{EN DASH}"
_MIN_CONFIDENCE_DECIMALS = 3


def format_percent(proportion: float | None, decimals: int = 1) -> str:
    return MISSING_VALUE if proportion is None else formatting.format_percent(proportion, decimals)


def format_interval(interval: tuple[float, float] | None) -> str:
    return MISSING_VALUE if interval is None else " to ".join(map(format_percent, interval))


def format_confidence(confidence: float | None) -> str:
    """Keep two digits after the leading nines, where a language model's confidences differ."""
    if confidence is None:
        return MISSING_VALUE
    decimals = ceil(-log10(1 - confidence)) + 1 if confidence < 1 else 0
    return f"{confidence:.{max(_MIN_CONFIDENCE_DECIMALS, decimals)}f}"


def format_raw_value(value: float) -> str:
    """Format a confidence, score or margin."""
    return format_confidence(value) if 0.1 <= value <= 1 else f"{value:.3g}"


def format_percent_input(proportion: float | None) -> str:
    return "" if proportion is None else formatting.format_exact_percent(proportion)[:-1]


def format_rough_count(count: int) -> str:
    """Round a forecast up to two significant digits."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return formatting.format_count(ceil(count / unit) * unit)


def format_decimal(value: float | None) -> str:
    return MISSING_VALUE if value is None else f"{value:.3f}"


def format_datetime(utc_time: datetime) -> str:
    return f"{utc_time.day} {utc_time:%b %Y, %H:%M} UTC"


def format_message(message: str) -> Markup:
    """Escape `message` as HTML, and convert its backtick spans to `<code>` elements."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


FILTERS = {
    "format_confidence": format_confidence,
    "format_count": formatting.format_count,
    "format_datetime": format_datetime,
    "format_decimal": format_decimal,
    "format_exact_percent": formatting.format_exact_percent,
    "format_interval": format_interval,
    "format_message": format_message,
    "format_percent": format_percent,
    "format_percent_input": format_percent_input,
    "format_raw_value": format_raw_value,
    "format_rough_count": format_rough_count,
}
