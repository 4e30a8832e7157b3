import json
from itertools import chain

import pytest

from calibrant.parsing.files import decode_answers, json_chunks
from calibrant.parsing.files.json_chunks import IrregularDocumentError, iter_answer_chunks
from calibrant.parsing.schema import Answer

STEPS = [{"name": "area", "confidence": 0.9}, {"name": "intent", "confidence": 0.8}]
ROWS = [{"id": f"é{index}", "steps": STEPS} for index in range(100)]


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(json_chunks, "CHUNK_BYTES", 500)
    monkeypatch.setattr(json_chunks, "_MAX_CHUNK_BYTES", 2_000)


@pytest.mark.parametrize("value", [ROWS, {"answers": ROWS}, ROWS[:1]])
@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_chunks_equal_the_whole_document(value, style):
    document = json.dumps(value, ensure_ascii=False, **style).encode() + b"\r\n"
    chunks = list(iter_answer_chunks(document, Answer))
    assert list(chain.from_iterable(chunks)) == decode_answers(document)
    assert max(map(len, chunks)) < 15


@pytest.mark.parametrize(
    "document",
    [
        json.dumps(ROWS)[:-1],
        json.dumps(ROWS) + "]",
        json.dumps(ROWS) + "}",
        json.dumps(ROWS)[:-1] + ",]",
        json.dumps({"answers": ROWS, "other": []}),
        json.dumps({"answers": ROWS})[:-1] + ', "answers": [{"confidence": 1}]}',
        json.dumps([{"id": 1, "ignored": [{"id": 0}] * 200}]),  # boundaries inside an answer
        json.dumps([{str(index): 0, "confidence": 1} for index in range(200)]),
        "[]",
    ],
    ids=range(9),
)
def test_other_documents_are_left_to_the_file_reader(document):
    with pytest.raises(IrregularDocumentError):
        list(iter_answer_chunks(document.encode(), Answer))
