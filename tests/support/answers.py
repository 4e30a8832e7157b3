"""Parse answers in the request format into the core's `Answers` arrays."""

import json

from calibrant.parsing.answers import parse_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import build_envelope_type
from calibrant.parsing.settings import ParsingSettings


def build_answers(rows, *, labelled=True, shape=None, first_row=0, **settings):
    parsing = ParsingSettings(**settings)
    decoded = decode_json(
        json.dumps({"answers": rows}).encode(), build_envelope_type(parsing.answer_type)
    )
    return parse_answers(
        decoded.answers, parsing, labelled=labelled, shape=shape, first_row=first_row
    )
