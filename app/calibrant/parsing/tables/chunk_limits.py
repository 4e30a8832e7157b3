"""The size at which a reader ends a chunk of answers. The JSON readers use the same limits."""

from calibrant import limits

MAX_CHUNK_ROWS = 5_000
MAX_CHUNK_CHARACTERS = 2 * limits.MIB  # A chunk ends with the row that exceeds this size.
