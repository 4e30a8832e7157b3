"""Markdown tables on standard output."""

from collections.abc import Iterable


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_percentage_points(proportions: Iterable[float]) -> list[str]:
    """Format each proportion as a percentage, with one decimal and no % sign."""
    return [f"{100 * proportion:.1f}" for proportion in proportions]
