"""Normalization of ids, labels and predictions to strings."""

from unicodedata import normalize

from calibrant import limits
from calibrant.errors import build_input_error, build_limit_error


def normalize_identifier(value: str | float, *, row: int, field: str, binary: bool = False) -> str:
    """Return a string in NFC, and an integer (3 or 3.0) in decimal. An `id` is opaque: it is kept.

    If `binary` is true, booleans become "0" and "1". `row` and `field` locate any error.
    """
    if isinstance(value, str):
        if "\0" in value:  # PostgreSQL cannot store NUL in text.
            message = "The string must not contain a NUL character."
            raise build_input_error(message, row=row, field=field)
        return value if value.isascii() or field == "id" else normalize("NFC", value)
    if isinstance(value, bool) and not binary:
        message = (
            "A boolean identifies an option only with `score` or `margin`. "
            "Send the name of the option, or use `correct`."
        )
        raise build_input_error(message, row=row, field=field)
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53):
        message = f"Expected a string or an exact integer; got {value}."
        raise build_input_error(message, row=row, field=field)
    if abs(value) >= 10 ** (limits.MAX_TEXT_LENGTH - 1):  # One character is for the sign.
        message = f"The integer exceeds the limit of {limits.MAX_TEXT_LENGTH - 1} digits."
        raise build_limit_error(message, row=row, field=field)
    return str(int(value))


def fold_spelling(name: str) -> str:
    """Return a comparison key that ignores case, spaces and underscores."""
    return "".join(normalize("NFKC", name).casefold().replace("_", " ").split())
