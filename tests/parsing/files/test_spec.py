from calibrant.parsing.files import ColumnNames, FileSpec, is_plain_json
from tests.parsing.helpers import CSV, JSON


def test_missing_and_curl_default_content_types_mean_json():
    for media_type in ("", "application/x-www-form-urlencoded", "Application/JSON; charset=utf-8"):
        assert is_plain_json(FileSpec(media_type))
    assert not is_plain_json(FileSpec(JSON, "gzip"))
    assert not is_plain_json(FileSpec(JSON, "", ColumnNames(sheet="a")))
    assert not is_plain_json(FileSpec(CSV))
