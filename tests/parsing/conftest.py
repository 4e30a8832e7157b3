import pytest

from tests.parsing.helpers import FileReader


@pytest.fixture
def file_reader(tmp_path):
    return FileReader(tmp_path)
