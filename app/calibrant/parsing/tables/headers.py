"""The meaning of a column's header: a role, an option's value or a rank in a top-k list."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from typing import NamedTuple

_ALIASES_BY_ROLE = {
    "id": "id uid uuid answer_id example_id sample_id item_id",
    "label": "label gold gold_label true_label label_true y_true truth ground_truth true_class "
    "actual actual_label actual_class expected expected_label target correct_label "
    "correct_answer true_answer gold_answer",
    "prediction": "prediction pred predict predicted pred_label predicted_label prediction_label "
    "label_pred y_pred y_hat pred_class predicted_class predicted_answer model_answer "
    "scored_labels",
    "correct": "correct is_correct was_correct correctness is_right",
    "confidence": "confidence conf confidence_score pred_conf pred_confidence "
    "prediction_confidence prediction_score max_prob top_prob",
    "score": "score y_score",
    "margin": "margin decision_function",
    "weight": "weight sample_weight",
    # A confidence or a binary score, depending on the other columns.
    "probability": "probability prob proba p y_prob y_proba pred_prob pred_proba predicted_prob "
    "predicted_probability scored_probabilities",
    "query_parameter": "revision target_accuracy assurance",
}
_AFFIX_PATTERNS_BY_FORM = {
    "logprobs": r"log[ _-]?prob(?:s|ability|abilities)?|logp",
    "logits": r"logits?",
    "probabilities": r"prob(?:as?|s|ability|abilities)?|p|(?:prediction_)?scores?|conf(?:idence)?"
    r"|\.pred",
}
_AFFIX = "|".join(f"(?P<{form}>{pattern})" for form, pattern in _AFFIX_PATTERNS_BY_FORM.items())
_OPTION_HEADER_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:{_AFFIX}) ?[(\[](?P<option>.+)[)\]]",  # P(refund)
        rf"(?:{_AFFIX})(?:[ _.:-]+|(?=\d+$))(?P<option>.+)",  # prob_refund, p0
        rf"(?P<option>.+?)[ _.:-]+(?:{_AFFIX})",  # refund_prob
    )
]
_MAX_VECTOR_HEADER_LENGTH = 100
_VECTOR_HEADER = re.compile(rf"(?:.*?[\W_])??(?:{_AFFIX})", re.IGNORECASE)  # probs, class_logits
_MAX_PREFIX_LENGTH, _MAX_SUFFIX_WORDS = 80, 4
_WORD_END = re.compile(r"(?<=[^\W_])(?=[\W_])")
# `prob_A` is the column of option A, although it normalizes to the alias `proba`.
_OPTION_A_HEADER = re.compile(r"prob[\W_]+a\W?", re.IGNORECASE)
_OPTION_SYNONYMS = "label|pred|prediction|class|option|choice|intent|name"
_RANKED_OPTION = re.compile(rf"(?:top|{_OPTION_SYNONYMS})(\d+)(?:{_OPTION_SYNONYMS})?")
_RANKED_VALUE = re.compile(r"(?:top)?(\d+)")


def normalize_name(name: str) -> str:
    """Return a comparison key that ignores case, whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


_ROLES_BY_ALIAS = {
    normalize_name(alias): role
    for role, aliases in _ALIASES_BY_ROLE.items()
    for alias in aliases.split()
}


def get_role(header: str) -> str | None:
    if _OPTION_A_HEADER.fullmatch(header):
        return None
    return _ROLES_BY_ALIAS.get(normalize_name(header))


class OptionHeader(NamedTuple):
    """A header such as `refund_prob`."""

    option: str
    form: str  # probabilities, logprobs or logits
    affix: str  # the normalized prefix or suffix, which the columns of one distribution share


def parse_option_header(header: str) -> OptionHeader | None:
    """Return the match with the longest affix, so `P_prob` and `prob_P` are both option P."""
    return max(_list_option_matches(header), key=lambda match: len(match.affix), default=None)


def parse_option_headers(headers: Iterable[str]) -> list[OptionHeader | None]:
    """Prefer the most frequent affix: beside `prob_loan`, `prob_credit_score` has a prefix."""
    matches_by_header = list(map(_list_option_matches, headers))
    counts = Counter(match.affix for matches in matches_by_header for match in matches)
    return [
        max(matches, key=lambda match: (counts[match.affix], len(match.affix)), default=None)
        for matches in matches_by_header
    ]


def _list_option_matches(header: str) -> list[OptionHeader]:
    header = header.removesuffix("(%)").strip()
    matches = filter(None, (pattern.fullmatch(header) for pattern in _OPTION_HEADER_PATTERNS))
    return [
        OptionHeader(match["option"], form, normalize_name(match[form]))
        for match in matches
        for form in _AFFIX_PATTERNS_BY_FORM
        if match[form]
    ]


@lru_cache(maxsize=1024)
def get_vector_form(header: str) -> str | None:
    """Return the form of a column, such as `probs`, if its cells hold the values of all options."""
    match = _VECTOR_HEADER.fullmatch(header[-_MAX_VECTOR_HEADER_LENGTH:])
    return match.lastgroup if match else None


def iter_affixes(header: str, option_keys: Set[str]) -> Iterator[tuple[str, str]]:
    """Yield each (prefix, suffix) of `header` that surrounds a known option.

    Only a prefix may end inside a word, as in `pTRUE`, but not inside a number.
    """
    ends = [*(boundary.start() for boundary in _WORD_END.finditer(header)), len(header)]
    for end in ends[-_MAX_SUFFIX_WORDS - 1 :]:
        for start in range(min(end, _MAX_PREFIX_LENGTH + 1)):
            splits_number = start > 0 and header[start - 1 : start + 1].isdigit()
            if not splits_number and normalize_name(header[start:end]) in option_keys:
                yield header[:start], header[end:]


def parse_option_rank(header: str) -> int | None:
    """Return the rank of a top-k option column: 2 for `top2` or `label_2`."""
    match = _RANKED_OPTION.fullmatch(normalize_name(header))
    return int(match[1]) if match else None


def parse_value_rank(header: str) -> int | None:
    """Return the rank of a top-k value column: 2 for `p2` or `top2_prob`."""
    option_header = parse_option_header(header)
    match = option_header and _RANKED_VALUE.fullmatch(normalize_name(option_header.option))
    return int(match[1]) if match else None
