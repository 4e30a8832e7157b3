import pytest

from tests.public_surface.inventory import collect_names, read_pinned_names

pytestmark = pytest.mark.parametrize(
    "category", ["openapi", "stored_keys", "command_line", "metrics"]
)


@pytest.fixture(scope="module")
def current_names(tmp_path_factory):
    return collect_names(tmp_path_factory.mktemp("inventory"))


def test_no_pinned_name_is_removed_or_renamed(current_names, category):
    assert sorted(read_pinned_names(category) - current_names[category]) == []


def test_every_public_name_is_pinned(current_names, category):
    """To pin a new name, run `python -m tests.public_surface.inventory`."""
    assert sorted(current_names[category] - read_pinned_names(category)) == []
