import gzip
import json
from dataclasses import replace

import pytest
from msgspec import to_builtins

from calibrant import InvalidInputError, LocalCalibrator, load_calibrator
from calibrant.views.calibrator_export import FORMAT_VERSION, CalibratorExport
from tests.local.write_exports import EXPORT_DIRECTORY, KIND_BY_METHOD
from tests.storage.test_releases import assert_compatible
from tests.support.http import CONFIDENT_ANSWER


@pytest.mark.parametrize("method", [*KIND_BY_METHOD, "policies"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_export_gives_the_same_decisions(version, method):
    with gzip.open(EXPORT_DIRECTORY / f"{version}-{method}.json.gz") as file:
        fixture = json.load(file)
    calibrator = LocalCalibrator.from_json(fixture["export"].encode())
    decisions = calibrator.decide_batch(fixture["answers"], detail=True)
    assert_compatible(to_builtins(list(decisions)), fixture["decisions"])
    assert calibrator.get_threshold(target_accuracy=0.8).status == "ok"


def test_save_replaces_the_file_and_leaves_no_other(calibrator, tmp_path):
    path = tmp_path / "calibrator.json"
    path.write_text("previous")
    calibrator.save(path)
    assert load_calibrator(str(path)).to_json() == calibrator.to_json()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reformatted_export_loads(calibrator, encoding):
    text = json.dumps(json.loads(calibrator.to_json()), indent=2, sort_keys=True)
    data = text.replace(".0,\n", ",\n").replace("\n", "\r\n").encode(encoding)
    loaded = LocalCalibrator.from_json(data)
    assert loaded.decide(CONFIDENT_ANSWER) == calibrator.decide(CONFIDENT_ANSWER)


@pytest.mark.parametrize("method", KIND_BY_METHOD)
def test_export_with_integers_written_as_floats_loads(method):
    with gzip.open(EXPORT_DIRECTORY / f"1-{method}.json.gz") as file:
        fixture = json.load(file)
    rewritten = json.dumps(json.loads(fixture["export"], parse_int=float))
    original, loaded = (
        LocalCalibrator.from_json(text.encode()) for text in (fixture["export"], rewritten)
    )
    for keywords in ({"detail": True}, {"target_accuracy": 0.8}):
        expected = original.decide_batch(fixture["answers"], **keywords)
        assert loaded.decide_batch(fixture["answers"], **keywords) == expected
    assert LocalCalibrator.from_json(loaded.to_json()).threshold == original.threshold


def test_paths_expand_the_home_directory(calibrator, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "answers.jsonl").write_text(json.dumps(CONFIDENT_ANSWER))
    calibrator.save("~/calibrator.json")
    decisions = load_calibrator("~/calibrator.json").decide_batch("~/answers.jsonl")
    assert decisions == [calibrator.decide(CONFIDENT_ANSWER)]


def test_save_error_names_the_missing_directory(calibrator, tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        calibrator.save(tmp_path / "missing" / "calibrator.json")
    assert caught.value.filename == str(tmp_path / "missing")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: gzip.compress(data), "not JSON"),
        (lambda data: b"[" * 1_000_000, "not JSON"),
        (lambda data: b"[]", "not an export"),
        (lambda data: b'{"detail": "Not found"}', "not an export"),
        (lambda data: data.replace(b'"threshold":0.', b'"threshold":0.0'), "edited"),
        (lambda data: data.replace(b'"format_version":', b'"format_version":9'), "Upgrade"),
    ],
)
def test_invalid_file_raises_a_clear_error(calibrator, corrupt, message):
    with pytest.raises(InvalidInputError, match=message) as caught:
        LocalCalibrator.from_json(corrupt(calibrator.to_json()))
    assert caught.value.code == "invalid_export"


def test_unknown_setting_is_rejected(calibrator):
    export = replace(CalibratorExport.from_json(calibrator.to_json()), settings={"later": 1})
    with pytest.raises(InvalidInputError, match="cannot use"):
        LocalCalibrator.from_json(export.to_json())


def test_exported_threshold_is_served_without_recomputation(calibrator):
    export = CalibratorExport.from_json(calibrator.to_json())
    view = replace(export.calibrator, threshold=replace(calibrator.threshold, threshold=0.123))
    loaded = LocalCalibrator.from_json(replace(export, calibrator=view).to_json())
    assert loaded.decide(CONFIDENT_ANSWER).threshold == 0.123
    assert loaded.decide(CONFIDENT_ANSWER, target_accuracy=0.95).threshold == 0.123
