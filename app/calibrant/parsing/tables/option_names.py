"""One canonical name per option, so that the prediction `Refund` matches the label `refund`."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from calibrant.parsing.tables.cells import MISSING_VALUES, InvalidCellError, parse_name

_BOOLEANS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class OptionNormalizer:
    """The canonical name is the dataset's spelling, or else the first spelling in the table."""

    def __init__(self, options: Sequence[str] | None) -> None:
        self._exact_names = set(options or ())  # never normalized
        self._canonical_names = {_fold_name(option): option for option in options or ()}
        self._first_spellings: dict[str, str] = {}  # of names without a canonical name
        self._classifier_options: set[str] = set()

    def register_header_options(
        self, options_by_column: dict[int, str], cells: Iterable[str]
    ) -> dict[int, str]:
        """Return the options, spelled as in the label and prediction `cells`.

        Headers often differ from those cells in case.
        """
        if len(set(map(_fold_name, options_by_column.values()))) < len(options_by_column):
            self._exact_names.update(options_by_column.values())  # Folding would merge options.
            return options_by_column
        spellings = {_fold_name(cell.strip()): cell.strip() for cell in cells}
        spellings |= self._canonical_names
        renamed = {
            column: spellings.get(_fold_name(option), option)
            for column, option in options_by_column.items()
        }
        self._canonical_names |= {_fold_name(option): option for option in renamed.values()}
        self._classifier_options.update(renamed.values())
        return renamed

    def register_boolean_synonyms(self, cells: Iterable[str]) -> None:
        """Make `TRUE`, `yes` and `1` one option, if all options and `cells` are booleans."""
        names_by_value: dict[bool, str] = {}
        for text in [*sorted(self._exact_names), *(cell.strip() for cell in cells)]:
            if text.lower() in MISSING_VALUES:
                continue
            name = text.partition(".")[0] if text in ("0.0", "1.0") else text
            if name.lower() not in _BOOLEANS:
                return
            names_by_value.setdefault(_BOOLEANS[name.lower()], name)
        for synonym, value in _BOOLEANS.items():
            if value in names_by_value:
                self._canonical_names.setdefault(synonym, names_by_value[value])

    def parse_prediction(self, cell: str) -> str | None:
        """Return the canonical name, and record it as one of the classifier's options."""
        name = self._parse_option(cell)
        if name is not None:
            self._classifier_options.add(name)
        return name

    def parse_label(self, cell: str) -> str | None:
        """Return the canonical name. `NA` is a missing label, unless it is a known option."""
        name = self._parse_option(cell)
        if name in self._exact_names or name in self._classifier_options:
            return name
        return None if name is None or name.lower() in MISSING_VALUES else name

    def _parse_option(self, cell: str) -> str | None:
        if cell.strip() in self._exact_names:
            return cell.strip()
        name = parse_name(cell)
        if name is None or name in self._exact_names:
            return name
        key = _fold_name(name)
        if key in self._canonical_names:
            return self._canonical_names[key]
        first_spelling = self._first_spellings.setdefault(key, name)
        if normalize("NFC", first_spelling) != normalize("NFC", name):
            raise InvalidCellError(
                f"{name!r} and {first_spelling!r} appear to be two spellings of one option. Use "
                "one spelling, or list the dataset's `options`."
            )
        return first_spelling


def _fold_name(name: str) -> str:
    return normalize("NFKC", name).casefold().replace("_", " ").removesuffix(".")
