"""The checks behind `--min-coverage`, `--min-accuracy` and `--check`."""

from calibrant.cli.errors import CheckFailedError
from calibrant.formatting import format_exact_percent, format_percent


def check_minimum(metric: str, value: float | None, minimum: float | None) -> str | None:
    """Return a failure message if `value` is below `minimum`, which is `--min-{metric}`.

    `value` is None when no answer is acted on, and then counts as 0.
    """
    if minimum is None or (value or 0) >= minimum:
        return None
    requirement = f"--min-{metric} requires {format_exact_percent(minimum)}"
    if value is None:
        return f"No answer is acted on, but {requirement}."
    return f"{metric.capitalize()} is {format_percent(value, 2)}, but {requirement}."


def raise_on_failure(*failure_messages: str | None) -> None:
    """Raise one error with all of the messages. None stands for a check that passed."""
    if any(failure_messages):
        raise CheckFailedError(" ".join(filter(None, failure_messages)))
