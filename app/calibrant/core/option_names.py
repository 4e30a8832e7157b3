"""Option names are compared in Unicode Normalization Form C (NFC)."""

from collections.abc import Collection, Mapping
from unicodedata import is_normalized, normalize


def are_names_normalized(names: Collection[str]) -> bool:
    return is_normalized("NFC", " ".join(names))  # constant time for ASCII


def normalize_names(names: Collection[str]) -> list[str]:
    """Return `names` in NFC. A name is unchanged if its NFC form is taken, so none are merged."""
    taken_names, normalized_names = set(names), []
    for name in names:
        normalized = normalize("NFC", name)
        normalized_names.append(name if normalized in taken_names else normalized)
        taken_names.add(normalized)
    return normalized_names


def normalize_keys[V](values_by_name: Mapping[str, V]) -> dict[str, V]:
    return dict(zip(normalize_names(values_by_name), values_by_name.values(), strict=True))
