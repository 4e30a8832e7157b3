import gzip
import json

import pandas as pd
import pytest

from calibrant.errors import CalibrantError, build_input_error
from calibrant.inputs import split_answers

FRAME = pd.DataFrame({"id": list("abcde"), "confidence": 0.5})
ANSWERS = FRAME.to_dict("records")
CONTENTS = {
    "csv": FRAME.to_csv(index=False).encode(),
    "gzip": gzip.compress(FRAME.to_csv(index=False).encode()),
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "json": json.dumps(ANSWERS).encode(),
    "parquet": FRAME.to_parquet(),
}


@pytest.fixture(params=CONTENTS)
def path(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(CONTENTS[request.param])
    return path


def read_parts(answers, *limits):
    return {
        body.first_row: json.load(body.file)["answers"] for body in split_answers(answers, *limits)
    }


def test_every_input_is_split_at_the_row_limit(path):
    expected = {0: ANSWERS[:2], 2: ANSWERS[2:4], 4: ANSWERS[4:]}
    assert read_parts(path, 2) == read_parts(FRAME, 2) == read_parts(iter(ANSWERS), 2) == expected


def test_file_within_the_limits_is_unmodified(path):
    parts = [(body.file.read(), body.is_normalized) for body in split_answers(path, 5)]
    assert parts == [(path.read_bytes(), False)]


@pytest.mark.parametrize(("max_bytes", "expected_sizes"), [(69, [69, 69, 41]), (68, [41] * 5)])
def test_parts_respect_the_byte_limit(max_bytes, expected_sizes):
    assert [body.size_bytes for body in split_answers(ANSWERS, 10, max_bytes)] == expected_sizes


def test_empty_input_is_one_empty_body():
    assert read_parts([]) == {0: []}


def test_error_about_a_part_names_the_original_line(tmp_path):
    (path := tmp_path / "answers.csv").write_text("conf\n0.1\n\n0.2\n0.3\n0.4\n")
    with pytest.raises(CalibrantError, match="At line 6, column 'conf'") as exception_info:
        for body in split_answers(path, 2):
            with body.locate_errors():
                if body.first_row:
                    raise build_input_error("Invalid.", row=1, field="confidence")
    assert exception_info.value.faults[0].row == 3
