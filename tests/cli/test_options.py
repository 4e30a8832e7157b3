from typing import get_args

from calibrant.cli.fitting.fit_options import METHODS
from calibrant.cli.options import TABLE_PARAMETER_HELP
from calibrant.cli.revision_state import DEFAULT_REVISION
from calibrant.core.calibration.methods import Method
from calibrant.parsing.files import ColumnNames
from calibrant.runtime import settings


def test_every_table_parameter_has_a_flag():
    assert list(TABLE_PARAMETER_HELP) == list(ColumnNames.model_fields)


def test_default_revision_matches_the_service():
    assert DEFAULT_REVISION == settings.DEFAULT_REVISION


def test_method_choices_match_the_calibration_methods():
    assert set(METHODS) == set(get_args(Method))
