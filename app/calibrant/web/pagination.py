"""Pagination of in-memory sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Annotated

from fastapi import Query

PageNumberQuery = Annotated[int, Query(ge=1)]


@dataclass(frozen=True)
class Pagination[T]:
    rows: Sequence[T]  # of the current page
    page_number: int  # one-based
    page_count: int


def paginate_rows[T](rows: Sequence[T], page_number: int, page_size: int) -> Pagination[T]:
    """Clamp `page_number` to the last page: rows may have been deleted since a link was made."""
    page_count = max(ceil(len(rows) / page_size), 1)
    page_number = min(page_number, page_count)
    start = (page_number - 1) * page_size
    return Pagination(rows[start : start + page_size], page_number, page_count)
