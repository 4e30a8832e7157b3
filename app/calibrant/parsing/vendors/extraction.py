"""Extraction of option probabilities from the tokens that a language model generated.

The invariant: the tokens that are read spell the reply's content, at the position of the answer,
and have measured probabilities. Otherwise there is no answer. Messages must not quote the content.
"""

import re
from bisect import bisect_left

from msgspec import Struct

from calibrant import limits
from calibrant.errors import build_input_error
from calibrant.parsing.distributions import MAX_TOTAL_ROUNDING_ERROR
from calibrant.parsing.vendors.alignment import (
    REPLACEMENT_CHARACTER,
    UNDECODED_TOKENS_CAUSE,
    AlignedContent,
    Generation,
    align_content,
)
from calibrant.parsing.vendors.codebook import PADDING, Codebook, CodeMatcher, CodePath
from calibrant.parsing.vendors.errors import NoAnswerError
from calibrant.parsing.vendors.settings import ResponseSettings
from calibrant.parsing.vendors.tokens import Token

# A formatting token is ignored if less probability than this starts an option at its position.
_MIN_EARLY_PROBABILITY = 0.01
_MAX_ANSWER_BYTES = 8 * limits.MAX_TEXT_LENGTH

_NON_PADDING = re.compile(b"[^%b]" % re.escape(PADDING))
_REASONING_TAG = re.compile(
    rb"(?i)[<\[](?P<slash>/?)(?:\w{1,20}:)?(?:think|thinking|thought|reasoning)[>\]]"
)
_JSON_OBJECT_START = re.compile(rb"\s*+(?:```\w*+\s*+)?\{")
_JSON_CONTAINER_START = re.compile(rb"\s*+[\[{]")
_JSON_EMPTY_STRING = re.compile(rb'\s*+"[%b]*+"' % re.escape(PADDING.replace(b'"', b"")))
# A letter that is a word or part of one: "A parcel", "A $5 fee", "C'est", "B-grade", "A.M."
_SENTENCE_START = re.compile(r"""[AaIi] +["“*$€£]*\w|[A-Za-z](?:['\u2019-][a-zà-ÿ]|\.[A-Z]\.)""")
_CODE_CONTINUATION = re.compile(rb"(?:-[A-Z]|[-.]\d+)(?!\w)")  # "-F" of "C-F", ".85" of "0.85"
# The ", B" of "A, B", unless B starts a phrase or is a JSON key.
_LIST_ITEM = re.compile(
    r"""["']?(?: *[,;/|&+、\uff0c]\s*| or | and )["']?(\w[\w-]*+)(?! \w|" *:)"""
)
_TRUNCATED_CAUSE = (
    "The output ends before it identifies one option. Increase the model's token limit. If one "
    "code is a prefix of another, prompt for JSON, or for letters with `responses.tokens`."
)
_NO_MATCH_CAUSE = (
    "The output matches none of the dataset's options. Check `options` and `responses.tokens`. "
    "If other text precedes the answer, set `responses.after`."
)


class StepDistribution(Struct, gc=False):
    probabilities: dict[str, float]
    generated_option: str | None  # None if the generated text matches no option


def extract_distributions(
    generation: Generation, codebook: Codebook, settings: ResponseSettings
) -> list[StepDistribution]:
    """Return the distribution of each step, read from the tokens of the step's code."""
    content = align_content(generation)
    text, offsets = content.text, content.token_offsets
    anchor = _find_anchor(text, content.start, settings)
    path: CodePath = ()
    distributions, next_token_index = [], 0
    for step_number in range(1, codebook.step_count + 1):
        if (first_character := _NON_PADDING.search(text, anchor)) is None:
            raise NoAnswerError(_TRUNCATED_CAUSE)
        start, matcher = first_character.start(), codebook.get_matcher(path)
        if start < offsets[next_token_index]:
            raise NoAnswerError(
                "One token spans two steps of the code. Use a different `responses.separator`."
            )
        is_last_step = step_number == codebook.step_count
        code, end = _match_generated_code(text, start, matcher, is_last_step)
        if code is None and codebook.uses_default_codes:
            raise NoAnswerError(
                "The answer is not a letter, a number, yes or no. List the valid outputs in the "
                "dataset's `options` or `responses.tokens`."
            )
        # The token that ends a marker has alternatives that continue into an option: `":-`.
        first_index = max(bisect_left(offsets, anchor) - 1, next_token_index)
        option = None if code is None else matcher.option_by_code[code]
        probabilities, next_token_index = _sum_path_probabilities(
            content, first_index, _CodeSpan(anchor, start, end, option), matcher
        )
        if not any(probabilities.values()) or (code is None and not is_last_step):
            raise NoAnswerError(_NO_MATCH_CAUSE)
        distributions.append(StepDistribution(probabilities, option))
        if code is not None and not is_last_step:
            path, anchor = (*path, code), _skip_separator(text, end, codebook.separator)
    return distributions


def _find_anchor(text: bytes, offset: int, settings: ResponseSettings) -> int:
    """Return the offset after any reasoning, `settings.after` and `settings.json_field`."""
    # A chat template may supply the opening tag. An element after other text is not skipped.
    tag = _REASONING_TAG.search(text, offset)
    if tag and (tag["slash"] or not text[offset : tag.start()].strip()):
        *_, last_tag = _REASONING_TAG.finditer(text, offset)
        if not last_tag["slash"]:
            raise NoAnswerError("The reasoning is unfinished. Increase the model's token limit.")
        offset = last_tag.end()
    if settings.after:
        marker = settings.after.encode()
        if (marker_offset := text.rfind(marker, offset)) < 0:
            raise NoAnswerError(
                f"The output does not contain {settings.after!r} (the dataset's `responses.after`)."
            )
        offset = marker_offset + len(marker)
    if settings.json_field:
        key_pattern = re.compile(rb'"%b"\s*:' % re.escape(settings.json_field.encode()))
        key_matches = list(key_pattern.finditer(text, offset))
        if len(key_matches) != 1:
            raise NoAnswerError(
                f"The output must contain the field {settings.json_field!r} (the dataset's "
                f"`responses.json_field`) exactly once; it occurs {len(key_matches)} times."
            )
        if _JSON_CONTAINER_START.match(text, key_matches[0].end()):
            raise NoAnswerError(
                f"The field {settings.json_field!r} is an array or an object, not one option."
            )
        if _JSON_EMPTY_STRING.match(text, key_matches[0].end()):
            raise NoAnswerError(f"The field {settings.json_field!r} is empty.")
        return key_matches[0].end()
    if _JSON_OBJECT_START.match(text, offset):
        raise NoAnswerError(
            "The output is JSON. Set the dataset's `responses.json_field` to the field that "
            "contains the answer."
        )
    return offset


def _match_generated_code(
    text: bytes, start: int, matcher: CodeMatcher, is_last_step: bool
) -> tuple[str | None, int]:
    """Return the code that the model wrote at offset `start`, or None, and its end offset."""
    codes, length = matcher.match_generated_text(text[start : start + _MAX_ANSWER_BYTES])
    if not codes:
        if REPLACEMENT_CHARACTER in text[start : start + _MAX_ANSWER_BYTES]:
            raise NoAnswerError(UNDECODED_TOKENS_CAUSE)
        return None, len(text)
    if len(codes) > 1 and matcher.count_options(codes) > 1:
        raise NoAnswerError(_TRUNCATED_CAUSE)
    code, end = codes[0], start + length
    if is_last_step and end < len(text):
        suffix = text[end : end + _MAX_ANSWER_BYTES].decode(errors="replace")
        if length == 1 and _SENTENCE_START.match(chr(text[start]) + suffix):
            raise NoAnswerError(
                "The output is a sentence that starts with a letter, not one of the `options`. "
                "If other text precedes the answer, set `responses.after`."
            )
        if _CODE_CONTINUATION.match(text, end):
            raise NoAnswerError(
                "The output continues after the option, like a multi-step code or a decimal "
                "number. For a multi-step code, set the dataset's `responses.steps`."
            )
        item = _LIST_ITEM.match(suffix)
        if item and matcher.find_exact_code(item[1]) not in (None, code):
            raise NoAnswerError("The output lists more than one option.")
    return code, end


def _skip_separator(text: bytes, offset: int, separator: str) -> int:
    separator_offset = text.find(separator.encode(), offset)
    if separator_offset < 0 or text[offset:separator_offset].strip(PADDING):
        raise NoAnswerError(
            f"Expected {separator!r} (the dataset's `responses.separator`) between the steps of "
            "the code."
        )
    return separator_offset + len(separator.encode())


class _CodeSpan(Struct, gc=False):
    anchor: int  # Only padding is between `anchor` and `start`.
    start: int
    end: int
    option: str | None


def _sum_path_probabilities(
    content: AlignedContent, first_index: int, span: _CodeSpan, matcher: CodeMatcher
) -> tuple[dict[str, float], int]:
    """Return the probability of each option, and the index after the last token that was read.

    This is the chain rule along the generated tokens, until they identify one option. Each
    alternative that identifies an option adds its probability, times that of the path before it.
    The generated option is the first key, so it wins a tie.
    """
    tokens, offsets, text = content.tokens, content.token_offsets, content.text
    anchor, start, end, option = span.anchor, span.start, span.end, span.option
    totals = {} if option is None else {option: 0.0}
    path_probability = 1.0
    for index in range(first_index, len(tokens)):
        token, token_start, token_end = tokens[index], offsets[index], offsets[index + 1]
        # vLLM returns an empty token for each incomplete part of a multi-byte character.
        is_partial_character = token_start == start and not text[start : start + 1].isascii()
        if token_end <= start and not is_partial_character:  # formatting before the code
            candidate_totals, marker = totals.copy(), text[token_start:anchor]
            _add_alternatives(candidate_totals, token, matcher, marker, b"", path_probability)
            early_probability = sum(candidate_totals.values()) - sum(totals.values())
            if early_probability >= _MIN_EARLY_PROBABILITY:
                totals = candidate_totals
                path_probability = max(path_probability - early_probability, 0.0)
            continue
        _check_measured(token)
        marker, prefix = text[token_start:start].strip(PADDING), text[start:token_start]
        _add_alternatives(totals, token, matcher, marker, prefix, path_probability)
        path_probability *= token.get_probability()
        is_past_code = token_start >= end or token_end > end
        if is_past_code or not matcher.is_shared_prefix(text[start:token_end]):
            break
    else:
        # No token ends the code. `1` is still complete beside `10`, but `card` beside `card_lost`
        # has an unknown share of its token's probability.
        if offsets[-1] <= start or matcher.find_option(text[start : offsets[-1]]) != option:
            raise NoAnswerError(_TRUNCATED_CAUSE)
    if option is not None:
        totals[option] += path_probability
    # The values come from softmaxes, so a sum above 1 is rounding error. For example, a token
    # with a logprob of 0.0 can have alternatives with finite logprobs.
    if (total := sum(totals.values())) > 1 + MAX_TOTAL_ROUNDING_ERROR:
        raise build_input_error(
            f"The token probabilities sum to {total:.6g}, which exceeds 1 by more than rounding "
            "error. Send the vendor's response unmodified."
        )
    if total > 1:
        totals = {name: probability / total for name, probability in totals.items()}
    return totals, index + 1


def _add_alternatives(
    totals: dict[str, float],
    token: Token,
    matcher: CodeMatcher,
    marker: bytes,
    prefix: bytes,
    factor: float,
) -> None:
    """Add `factor` times the probability of each alternative to the option that it identifies.

    An alternative must start with `marker`, the part of `token` before the code, such as the `-`
    of `-F`. `prefix` is the part of the code that earlier tokens spell.
    """
    own_entry, find_option = token.find_top_entry(), matcher.find_option
    for alternative in token.get_top_tokens():
        probability = alternative.get_probability()  # Validates even the unused alternatives.
        text = alternative.get_bytes()
        if marker:
            before, found, text = text.partition(marker)
            if not found or before.strip(PADDING):
                continue
        if alternative is not own_entry and (option := find_option(prefix + text)) is not None:
            totals[option] = totals.get(option, 0.0) + factor * probability


def _check_measured(token: Token) -> None:
    """Raise an error if the token's probability is a placeholder or an artifact of sampling."""
    if token.logprob == 0 and not token.top_logprobs:
        raise NoAnswerError(
            "The answer's token has a logprob of 0 and no alternatives, which is a placeholder. "
            "Disable speculative decoding on the server, and request 20 top logprobs."
        )
    if token.logprob is None and token.prob is None:
        raise build_input_error(
            "The answer's token has no `logprob`. If the response echoes the prompt, set the "
            "dataset's `responses.after` to the end of the prompt."
        )
    if token.prob == 1 and sum(bool(entry.prob) for entry in token.get_top_tokens()) < 2:
        raise build_input_error(
            "Sampling removed every alternative to the answer's token. Request the probabilities "
            "from before sampling: set `post_sampling_probs: false` in the vendor request."
        )
