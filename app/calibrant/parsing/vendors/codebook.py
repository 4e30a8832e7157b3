"""The mapping from codes, the strings that a language model may generate, to options."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from string import ascii_uppercase
from unicodedata import normalize

from calibrant.parsing.vendors.settings import ResponseSettings

type CodePath = tuple[str, ...]  # The parts of a code, one per step: ("C", "F") for "C-F".

PADDING = b" \t\r\n\"'`*()[]{}:.,;!"  # ignored around a code

# For a dataset without `options` or `tokens`. The set is closed, so free text is never stored.
DEFAULT_CODES = (*ascii_uppercase, *map(str, range(100)), "yes", "no", "true", "false")

_RAW_SPACES = "▁Ġ"  # A raw tokenizer's alternatives start with one instead of a space.
_WORD_CHARACTER = re.compile(r"\w")
_WORD_CONTINUATION = re.compile(rb"['.-]\w")  # "'m" of "I'm", ".5" of "1.5"


class CodeMatcher:
    """Matches UTF-8 text against the codes that are valid at one step.

    Matching ignores padding. It also ignores case, unless two codes differ only in case.
    `separator` ends a code, and is None at the last step.
    """

    def __init__(self, option_by_code: Mapping[str, str], separator: str | None) -> None:
        self.option_by_code, self._separator = option_by_code, separator
        lowercase_codes = {code.lower() for code in option_by_code}
        self._is_case_sensitive = len(lowercase_codes) < len(option_by_code)
        self._code_by_key = {
            self._build_key(spelling.encode()).rstrip(PADDING): code
            for code in option_by_code
            # JSON output may escape a non-ASCII character, as in `caf\u00e9`.
            for spelling in ((code,) if code.isascii() else (code, json.dumps(code)))
        }
        self._sorted_keys = sorted(self._code_by_key)
        self._key_lengths = sorted({len(key) for key in self._sorted_keys if key}, reverse=True)
        # The rows of a batch repeat a small number of tokens.
        self.find_option = cache(self._find_option)
        self.is_shared_prefix = cache(self._is_shared_prefix)
        self.match_generated_text = cache(self._match_generated_text)

    def count_options(self, codes: Sequence[str]) -> int:
        return len({self.option_by_code[code] for code in codes})

    def find_exact_code(self, text: str) -> str | None:
        return self._code_by_key.get(self._build_key(text.encode()).rstrip(PADDING))

    def _find_option(self, text: bytes) -> str | None:
        """Return the one option whose code `text` starts or completes, or None."""
        prefix = self._build_key(text)
        keys = self._find_keys_by_prefix(prefix)
        if prefix in self._code_by_key:
            # The complete code `1` is not read as a prefix of `10`. However, `card` can be a
            # prefix of `card_lost`, because every tokenizer splits at the underscore.
            keys = [key for key in keys if not key[len(prefix) : len(prefix) + 1].isalnum()]
        elif not keys and (key := self._find_complete_key(prefix)):
            keys = [] if _WORD_CONTINUATION.match(prefix, len(key)) else [key]
        options = {self.option_by_code[self._code_by_key[key]] for key in keys}
        return options.pop() if len(options) == 1 else None

    def _is_shared_prefix(self, text: bytes) -> bool:
        """Return whether `text` is empty, or starts the codes of more than one option."""
        keys = self._find_keys_by_prefix(self._build_key(text))
        return not text or self.count_options([self._code_by_key[key] for key in keys]) > 1

    def _match_generated_text(self, text: bytes) -> tuple[list[str], int]:
        """Return the longest code that starts `text`, and its length in bytes.

        If there is none, return every code that completes `text`: `max_tokens` may truncate it.
        """
        text_key = self._build_key(text)
        if key := self._find_complete_key(text_key):
            return [self._code_by_key[key]], len(key)
        return [self._code_by_key[key] for key in self._find_keys_by_prefix(text_key)], len(text)

    def _find_complete_key(self, text: bytes) -> bytes | None:
        """Return the longest key that starts `text`, and ends at a word boundary or `separator`."""
        for length in self._key_lengths:
            if (key := text[:length]) in self._code_by_key:
                suffix = text[len(key) :].decode(errors="replace")
                if not _WORD_CHARACTER.match(suffix) or suffix.startswith(self._separator or "\0"):
                    return key
        return None

    def _find_keys_by_prefix(self, prefix: bytes) -> list[bytes]:
        """Return the matching keys in sorted order. An empty prefix matches none."""
        keys = self._sorted_keys  # No UTF-8 text contains the byte 0xFF.
        return (
            keys[bisect_left(keys, prefix) : bisect_left(keys, prefix + b"\xff")] if prefix else []
        )

    def _build_key(self, text: bytes) -> bytes:
        if text.isascii():
            return (text if self._is_case_sensitive else text.lower()).lstrip(PADDING)
        key = normalize("NFC", text.decode(errors="surrogateescape")).lstrip(_RAW_SPACES)
        key = key if self._is_case_sensitive else key.lower()
        return key.encode(errors="surrogateescape").lstrip(PADDING)


class Codebook:
    """A dataset's codes as a prefix tree with one level per step: `C-F` is the child `F` of `C`."""

    def __init__(self, settings: ResponseSettings, options: Sequence[str] | None) -> None:
        self._option_by_code = settings.tokens or {option: option for option in options or ()}
        self.uses_default_codes = not self._option_by_code
        self.step_count = len(settings.steps) or 1
        self.separator = settings.separator
        self._matchers: dict[CodePath, CodeMatcher] = {}
        self._children: dict[CodePath, set[str]] = defaultdict(set)
        self._paths_by_option: dict[str, list[CodePath]] = defaultdict(list)
        for code, option in self._option_by_code.items():
            path = self._split_code(code)
            if len(path) == self.step_count:
                self._paths_by_option[option].append(path)
                for depth, part in enumerate(path):
                    self._children[path[:depth]].add(part)

    def get_matcher(self, path: CodePath) -> CodeMatcher:
        """Return the cached matcher for the parts that may follow `path`."""
        if path not in self._matchers:
            parts = DEFAULT_CODES if self.uses_default_codes else sorted(self._children[path])
            option_by_part = {part: self._get_option((*path, part)) for part in parts}
            separator = self.separator if len(path) + 1 < self.step_count else None
            self._matchers[path] = CodeMatcher(option_by_part, separator)
        return self._matchers[path]

    def resolve_step_labels(self, label: str) -> list[str | None]:
        """Return the true option of each step, or None for a step that `label` does not determine.

        `label` is an option of the last step, or a complete code.
        """
        paths = self._paths_by_option.get(label) or self._find_paths_by_code(label)
        if not paths:
            return [*[None] * (self.step_count - 1), label]
        options_by_step = [
            {self._get_option(path[: depth + 1]) for path in paths}
            for depth in range(self.step_count)
        ]
        return [options.pop() if len(options) == 1 else None for options in options_by_step]

    def _find_paths_by_code(self, code: str) -> list[CodePath]:
        """Return the one path that matches all of `code`, or an empty list."""
        path: CodePath = ()
        for text in self._split_code(code):
            if (part := self.get_matcher(path).find_exact_code(text)) is None:
                return []
            path = (*path, part)
        return [path] if len(path) == self.step_count else []

    def _split_code(self, code: str) -> CodePath:
        return tuple(code.split(self.separator, self.step_count - 1))

    def _get_option(self, path: CodePath) -> str:
        code = self.separator.join(path)
        return self._option_by_code.get(code, code)
