"""Conversion of vendor API responses to plain answers."""

from calibrant.parsing.vendors.errors import UnreadableRowsError
from calibrant.parsing.vendors.normalization import RESPONSE_FORMATS, normalize_responses
from calibrant.parsing.vendors.settings import ResponseSettings

__all__ = ["RESPONSE_FORMATS", "ResponseSettings", "UnreadableRowsError", "normalize_responses"]
