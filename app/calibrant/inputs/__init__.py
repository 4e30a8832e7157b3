"""Conversion of Python values to the bodies that the service reads.

The client and local calibrators share this path, so their results are identical.
"""

lazy from calibrant.inputs.bodies import Body, open_answers
lazy from calibrant.inputs.encoding import encode_answer
lazy from calibrant.inputs.formats import MEDIA_TYPE_BY_FORMAT
lazy from calibrant.inputs.reading import AnswerReader, read_answers
lazy from calibrant.inputs.splitting import split_answers
lazy from calibrant.parsing.json_encoding import encode_json

__all__ = [
    "MEDIA_TYPE_BY_FORMAT",
    "AnswerReader",
    "Body",
    "encode_answer",
    "encode_json",
    "open_answers",
    "read_answers",
    "split_answers",
]
