"""Names for the two classes of a `score` or `margin`.

Stored answers and fitted models know the classes only as 0 and 1, so renaming needs no refit.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from calibrant.errors import build_input_error
from calibrant.parsing.boolean_words import find_binary_class
from calibrant.parsing.identifiers import fold_spelling, normalize_identifier
from calibrant.parsing.schema import ClassifierOutput

_UNNAMED_NEGATIVE_PREFIX = "not_"


class BinaryOptions(NamedTuple):
    negative: str
    positive: str

    @classmethod
    def from_settings(cls, positive: str, options: Sequence[str] | None) -> Self:
        """Without `options`, the negative class of "spam" is "not_spam", and that of "1" is "0"."""
        default = "0" if positive == "1" else _UNNAMED_NEGATIVE_PREFIX + positive
        return cls(next((name for name in options or () if name != positive), default), positive)

    @property
    def is_one_negative(self) -> bool:
        """Whether the name "1" is a negative class, as with classes that are numbered 1 and 2."""
        return self.positive.isdigit() and self.positive != "1"

    def parse_class(self, value: str | float, *, row: int, field: str) -> bool:
        """Return whether a label or a prediction is the positive class."""
        name = normalize_identifier(value, row=row, field=field, binary=True)
        if name in self and not isinstance(value, bool):
            return name == self.positive
        if name == "0" or (name == "1" and (value is True or not self.is_one_negative)):
            return name == "1"
        if self._is_boolean_word(name):
            return bool(find_binary_class(name))
        accepts_any_negative = self.negative == _UNNAMED_NEGATIVE_PREFIX + self.positive
        if accepts_any_negative and fold_spelling(name) != fold_spelling(self.positive):
            return False
        negative = "another name" if accepts_any_negative else repr(self.negative)
        raise build_input_error(
            f"Expected the `positive_option` {self.positive!r}, spelt exactly, or {negative} for "
            f"the negative class; got {name!r}. The dataset's `options` name both classes.",
            row=row,
            field=field,
        )

    def normalize_classes(self, rows: Sequence[ClassifierOutput], *, labelled: bool) -> None:
        """Replace each `label` and `prediction` with whether it is the positive class."""
        if self.positive == "0" or self.negative == "1":
            raise build_input_error(
                "A `score` or `margin` is that of class 1, which `positive_option` makes the "
                "negative class. Remove the setting or `options`, or give the options other names.",
                row=0,
            )
        first_negative = None
        for index, row in enumerate(rows):
            for field in ("label", "prediction") if labelled else ("prediction",):
                if (value := getattr(row, field)) is None:
                    continue
                setattr(row, field, self.parse_class(value, row=index, field=field))
                if (
                    labelled
                    and self._is_other_name(value)
                    and value != (first_negative := first_negative or value)
                ):
                    raise build_input_error(
                        f"There are two classes, but neither {first_negative!r} nor {value!r} is "
                        f"the `positive_option` {self.positive!r}. Correct the setting or the row.",
                        row=index,
                        field=field,
                    )

    def _is_boolean_word(self, name: str) -> bool:
        """Such as TRUE or yes. If the positive option is "no", then "yes" is not class 1."""
        if find_binary_class(name) is None or (self.is_one_negative and name.startswith("1")):
            return False
        return self == ("0", "1") or all(find_binary_class(option) is None for option in self)

    def _is_other_name(self, value: str | float) -> bool:
        return (
            isinstance(value, str)
            and value not in (*self, "0", "1")
            and not self._is_boolean_word(value)
        )
