"""The location of a reply's content among its tokens, which may also cover hidden reasoning."""

import re
from itertools import accumulate

from msgspec import Struct

from calibrant.parsing.vendors.errors import NoAnswerError
from calibrant.parsing.vendors.tokens import Token, decode_vocabulary_entries

REPLACEMENT_CHARACTER = "\ufffd".encode()
UNDECODED_TOKENS_CAUSE = (
    "The server returned undecoded tokens (U+FFFD) for parts of a multi-byte character, without "
    "their `bytes`. Prompt for ASCII codes, and map them in the dataset's `responses.tokens`."
)
_MISMATCH_CAUSE = (
    "The tokens do not spell the reply's content: they cover only its reasoning, or some are "
    "missing. If the server uses speculative decoding, disable it."
)

_SPECIAL_TOKEN = rb"<[^<>\s]{1,40}>|\[/?[A-Z_]{3,40}\]"  # such as <|im_end|> or [THINK]
_MARKUP = re.compile(rb"(?:\s|```|%b)*+" % _SPECIAL_TOKEN)
_SPECIAL_TOKEN_AT_END = re.compile(rb"(?:%b|\A)\s*\Z" % _SPECIAL_TOKEN)
_RAW_WHITESPACE = re.compile("[▁ĠĊ]")
_NEXT_WORD = re.compile(rb" ?\w")
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))
_MAX_CANDIDATES = 32  # bounds the search in repetitive text
_MAX_MARKUP_BYTES = 64


class Generation(Struct, gc=False):
    tokens: list[Token]
    content: str | None  # the visible text; None if the response has no field for it
    reasoning: str | None = None


class AlignedContent(Struct, gc=False):
    """Offsets count bytes in the concatenated tokens."""

    tokens: list[Token]
    token_offsets: list[int]  # (len(tokens) + 1,)
    text: bytes  # ends where the content ends
    start: int  # of the content


def align_content(generation: Generation) -> AlignedContent:
    """Raise `NoAnswerError` unless the tokens spell the content."""
    if aligned := _align_tokens(generation, is_decoded=False):
        return aligned
    has_replacement = any("\ufffd" in token.token for token in generation.tokens)
    decode_vocabulary_entries(generation.tokens)
    if aligned := _align_tokens(generation, is_decoded=True):
        return aligned
    raise NoAnswerError(UNDECODED_TOKENS_CAUSE if has_replacement else _MISMATCH_CAUSE)


def _align_tokens(generation: Generation, *, is_decoded: bool) -> AlignedContent | None:
    pieces = [token.get_own_bytes() for token in generation.tokens]
    text, reasoning = b"".join(pieces), (generation.reasoning or "").strip().encode()
    offsets = [0, *accumulate(map(len, pieces))]
    content = (text if generation.content is None else generation.content.encode()).strip()
    if text == content and text.isascii() and not reasoning:
        return AlignedContent(generation.tokens, offsets, text, 0)
    has_raw_whitespace = _RAW_WHITESPACE.search(text.decode(errors="replace"))
    if has_raw_whitespace and not (
        is_decoded or has_raw_whitespace[0] in (generation.content or "")
    ):
        return None

    start = _find_content_start(text, content, offsets)
    if start is not None:
        text = text[: start + len(content)]
    elif not reasoning and text.strip() and content.startswith(text.lstrip()):
        # The tokens stop early, so an answer is readable only within them.
        start, text = 0, text.removesuffix(text.lstrip()) + content
    elif not reasoning and REPLACEMENT_CHARACTER in text and _is_equal_in_ascii(text, content):
        start = 0  # Undecoded tokens matter only if they are part of the answer.
    if start is None:
        return None
    if reasoning and _is_start_of_reasoning(text, reasoning):
        raise NoAnswerError(_MISMATCH_CAUSE)
    return AlignedContent(generation.tokens, offsets, text, start if text[:start].strip() else 0)


def _find_content_start(text: bytes, content: bytes, token_offsets: list[int]) -> int | None:
    """Return the offset of the last occurrence of `content` that can be the reply, or None.

    Either only markup follows the reply, or a stop string does. In the second case the reply must
    start the text or follow a special token, because reasoning can contain the same characters.
    """
    search_end = len(text)
    for _ in range(_MAX_CANDIDATES):
        if (start := text.rfind(content, 0, search_end)) < 0:
            break
        end, preceding_text = start + len(content), text[max(start - _MAX_MARKUP_BYTES, 0) : start]
        if _MARKUP.fullmatch(text, end):
            if not preceding_text[-1:].isalnum() or start in token_offsets:
                return start
        elif _SPECIAL_TOKEN_AT_END.search(preceding_text) and not _NEXT_WORD.match(text, end):
            return start
        search_end = end - 1
    return None


def _is_start_of_reasoning(text: bytes, reasoning: bytes) -> bool:
    """Return whether `text`, apart from leading markup, is the first words of `reasoning`."""
    text = _MARKUP.sub(b"", text, count=1)
    return reasoning.startswith(text) and not reasoning[len(text) : len(text) + 1].isalnum()


def _is_equal_in_ascii(text: bytes, content: bytes) -> bool:
    text_words, content_words = (
        value.translate(None, _NON_ASCII_BYTES).split() for value in (text, content)
    )
    return text_words == content_words
