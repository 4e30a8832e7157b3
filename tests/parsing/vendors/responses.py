"""Builders of OpenAI-style responses.

Each of `positions` is a token string, which has probability 1, or a {token: probability} mapping
whose first key is the generated token.
"""

from math import log

from calibrant.parsing.vendors import UnreadableRowsError
from tests.parsing.helpers import capture_error, normalize_row


def build_logprob_entries(*positions):
    entries = []
    for position in positions:
        probabilities = {position: 1.0} if isinstance(position, str) else position
        top_logprobs = [
            {"token": token, "logprob": log(probability) if probability else -9999.0}
            for token, probability in probabilities.items()
        ]
        entries.append(top_logprobs[0] | {"bytes": None, "top_logprobs": top_logprobs})
    return entries


def build_chat_response(entries, content=None):
    content = content or "".join(entry["token"] for entry in entries)
    return {"choices": [{"message": {"content": content}, "logprobs": {"content": entries}}]}


def build_openai_row(*positions, **fields):
    response = build_chat_response(build_logprob_entries(*positions))
    return {"format": "openai", "response": response, **fields}


def capture_cause(row, **settings):
    """Return the cause for which a decision would defer `row` as unreadable."""
    error = capture_error(normalize_row, row, **settings)
    assert isinstance(error, UnreadableRowsError), error
    return error.cause_by_index[0]
