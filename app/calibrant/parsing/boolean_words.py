"""The words that spreadsheets and labellers use for true and false."""

import re

INTEGRAL_FLOAT = re.compile(r"(-?\d+)[.,](?:0{1,2}|0{4,})")  # 1.000 may mean one thousand.
BOOLEANS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "correct", "right", "✓", "✔"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n", "incorrect", "wrong", "✗", "✘"], False),
    # Excel localizes TRUE and FALSE.
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], False),
}
_BINARY_CLASSES = {
    **BOOLEANS,
    **dict.fromkeys(["positive", "pos", "+1"], True),
    **dict.fromkeys(["negative", "neg", "-1"], False),
}


def find_binary_class(text: str) -> bool | None:
    """Return whether `text` is a word for class 1, or None if it is a word for neither class."""
    return _BINARY_CLASSES.get(INTEGRAL_FLOAT.sub(r"\1", text.strip().lower()))
