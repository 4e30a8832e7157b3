"""Uploads of labelled answers."""

from dataclasses import dataclass
from datetime import datetime

from calibrant.parsing.files import ColumnReport


@dataclass(frozen=True)
class UploadView:
    """One set of answers that the revision has had. Adding answers also makes a new one."""

    number: int
    answers: int
    active: bool
    created_at: datetime


@dataclass(frozen=True)
class Stored:
    """The result of an upload. `stored` counts the rows received, and `total` the upload's answers.
    The other counts compare it with `previous_upload`, which restoring brings back.
    """

    stored: int
    total: int
    replaced: int
    columns: ColumnReport | None
    added: int
    audits_replaced: int  # labelled audits that fits no longer use by default
    upload: int
    previous_upload: int | None
    active: bool
