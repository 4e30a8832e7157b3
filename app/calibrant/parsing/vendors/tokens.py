"""Generated tokens and their alternatives. Text is UTF-8 bytes: a token can split a character."""

import re
from math import exp
from typing import Annotated

from msgspec import Meta, Struct, field

from calibrant.errors import build_input_error

_MAX_LOGPROB = 1e-4  # Allows for rounding error above log(1).

# A byte-level BPE vocabulary writes the unprintable bytes as consecutive characters from U+0100.
_UNPRINTABLE_BYTES = (*range(0x21), *range(0x7F, 0xA1), 0xAD)
_BYTE_BY_CODE_POINT = dict(enumerate(_UNPRINTABLE_BYTES, start=0x100))
# SentencePiece writes a byte as `<0xE9>`, and legacy Completions as `bytes:\xe9`.
_ESCAPED_BYTE = re.compile(r"<0x([0-9A-F]{2})>|(?:^bytes:)?\\x([0-9a-f]{2})")


class Alternative(Struct, gc=False):
    """A token in the schema of OpenAI, Ollama and llama.cpp."""

    token: str
    logprob: float | None = None
    id: int | None = None
    utf8: list[Annotated[int, Meta(ge=0, le=255)]] | None = field(default=None, name="bytes")
    prob: float | None = None  # replaces `logprob` with llama.cpp's `post_sampling_probs`

    def get_bytes(self) -> bytes:
        return bytes(self.utf8) if self.utf8 else self.token.encode()

    def get_probability(self) -> float:
        """A sentinel logprob, such as -9999 or null, encodes the probability 0."""
        if (logprob := self.logprob) is None:
            return max(self.prob or 0.0, 0.0)
        if logprob > _MAX_LOGPROB:
            raise build_input_error(
                "Each token requires a `logprob` of at most 0. If the server returns logits, "
                "configure it to return log-probabilities (vLLM: `--logprobs-mode raw_logprobs`)."
            )
        return exp(logprob)


class Token(Alternative):
    """A generated token. Most vendors repeat it among the top tokens of its position."""

    top_logprobs: list[Alternative] | None = None
    top_probs: list[Alternative] | None = None

    def get_top_tokens(self) -> list[Alternative]:
        return self.top_logprobs or self.top_probs or []

    def find_top_entry(self) -> Alternative | None:
        """Return this token's entry among the top tokens: by id, or else by text and logprob."""
        token_id, text, top_tokens = self.id, self.token, self.get_top_tokens()
        if token_id is not None and top_tokens and top_tokens[0].id is not None:
            return next((entry for entry in top_tokens if entry.id == token_id), None)
        entries = [entry for entry in top_tokens if entry.token == text]
        if len(entries) > 1:
            probability = self.get_probability()
            entries.sort(key=lambda entry: abs(entry.get_probability() - probability))
        return entries[0] if entries else None

    def get_own_bytes(self) -> bytes:
        """llama.cpp moves text that may start a stop string to a later token, but not its entry."""
        return (self if self.id is None else self.find_top_entry() or self).get_bytes()


def decode_vocabulary_entries(tokens: list[Token]) -> None:
    """Set `utf8` on tokens that are a tokenizer's raw vocabulary entries, such as `Ġa` or `▁a`."""
    for token in tokens:
        for entry in (token, *token.get_top_tokens()):
            text = _ESCAPED_BYTE.sub(lambda match: chr(int(match[1] or match[2], 16)), entry.token)
            try:
                entry.utf8 = list(text.translate(_BYTE_BY_CODE_POINT).encode("latin-1"))
            except UnicodeEncodeError:
                entry.utf8 = list(entry.token.replace("▁", " ").encode())
