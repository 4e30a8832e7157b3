"""How many labelled answers a refit would use."""

from sqlalchemy import Connection

from calibrant.services.auditing.incidents import get_last_stale_seq
from calibrant.services.calibrators.calibration_set import SampleScope
from calibrant.storage.database import Database
from calibrant.storage.queries import audits
from calibrant.storage.rows import RevisionRow


def bound_label_count(connection: Connection, revision: RevisionRow, scope: SampleScope) -> int:
    """Return an upper bound on `count_labels`, from one query."""
    after_seq = max(scope.audits_after, get_last_stale_seq(revision))
    count = audits.count_labelled_audits(connection, revision.id, after_seq, audits.MAX_SEQ)
    if scope.upload and scope.upload.created_at >= scope.uploaded_since:
        count += scope.upload.total
    return count


def count_labels(database: Database, revision: RevisionRow, scope: SampleScope) -> int:
    """Count without stale uploads and unrepresentative audits. Run it in a child process."""
    with database.begin_read() as connection:
        labelled = scope.read_audits(connection, revision).labelled
        return len(scope.read_outcomes(connection, labelled).correct)
