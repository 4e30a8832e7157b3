"""Parsing a pool's answers in chunks."""

from collections.abc import Iterator

from calibrant.core.answers import AnswerShape
from calibrant.errors import build_input_error
from calibrant.parsing.ground_truth import clear_labels
from calibrant.runtime.labelled_chunks import (
    ChunkReader,
    LabelledChunk,
    iter_labelled_chunks,
    reject_duplicate_ids,
)
from calibrant.runtime.settings import Settings


def iter_pool_chunks(
    file: ChunkReader, settings: Settings, shape: AnswerShape | None = None
) -> Iterator[LabelledChunk]:
    """Yield normalized rows with distinct ids, and with any labels removed."""
    seen_ids, first_weight = set[object](), None
    for chunk in iter_labelled_chunks(
        file, settings.build_parsing_settings(), shape, labelled=False
    ):
        reject_duplicate_ids(chunk, seen_ids)
        for index, row in enumerate(chunk.rows, chunk.first_row):
            if row.id is None:
                message = "A pool answer needs an `id`, by which it is labelled."
                raise build_input_error(message, row=index, field="id")
            if row.weight != (first_weight := first_weight or row.weight):
                message = (
                    "A pool must be a plain random sample, so its weights must be equal; got "
                    f"{first_weight:g} and {row.weight:g}."
                )
                raise build_input_error(message, row=index, field="weight")
            clear_labels(row)
        yield chunk
