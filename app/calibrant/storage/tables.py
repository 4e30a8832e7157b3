"""The schema. Timestamps are seconds since the epoch. Every change here needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()

_ID_TYPE = BigInteger().with_variant(Integer, "sqlite")
_JSON_TYPE = JSON(none_as_null=True)


def _define_required(name: str, *args: Any, **options: Any) -> Column[Any]:
    return Column(name, *args, nullable=False, **options)


def _define_parent_key(name: str, **options: Any) -> Column[Any]:
    return _define_required(
        f"{name}_id", _ID_TYPE, ForeignKey(f"{name}s.id", ondelete="CASCADE"), **options
    )


def _define_partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# One row: the oldest release that may open this database.
compatibility = Table("compatibility", metadata, Column("oldest_release", Text, primary_key=True))

# `sqlite_autoincrement` prevents id reuse, so a recreated dataset is distinct from a deleted one.
datasets = Table(
    "datasets",
    metadata,
    Column("id", _ID_TYPE, primary_key=True),
    _define_required("name", Text, unique=True),
    _define_required("settings", _JSON_TYPE),
    _define_required("simulated", Boolean),
    _define_required("salt", Text),  # key of the hash that samples audits
    _define_required("stamp", Text),  # changes whenever workers must reload the dataset
    _define_required("last_version", Integer),
    _define_required("created_at", Double),
    Column("has_pending_labels", Boolean),  # saves a query whenever decisions are recorded
    sqlite_autoincrement=True,
)

revisions = Table(
    "revisions",
    metadata,
    Column("id", _ID_TYPE, primary_key=True),
    _define_parent_key("dataset"),
    _define_required("name", Text),
    Column("shape", _JSON_TYPE),  # of the uploaded answers
    _define_required("answers", Integer),
    Column("active_version", Integer),
    _define_required("audits_after", BigInteger),  # that of the active upload
    Column("replaced_at", Double),  # when an upload last replaced the answers
    Column("changed_at", Double),  # that of the latest incident that has not been cleared
    Column("recent_confidence", _JSON_TYPE),  # histogram of raw confidence, with decay
    _define_required("created_at", Double),
    Column("active_upload_id", BigInteger),
    Column("last_upload_number", Integer),
    Column("activation_count", Integer),  # of explicit activations, which supersede a running fit
    Column("incidents", _JSON_TYPE),  # one for each breach
    Column("rolled_back_at", Double),  # null unless the active calibrator replaced a newer one
    Column("change_count", BigInteger),  # of writes, so that periodic work skips idle revisions
    # The monitor's status, and the `change_count` and dataset `stamp` at which it was evaluated.
    Column("status", Text),
    Column("status_change_count", BigInteger),
    Column("status_stamp", Text),
    Column("status_expires_at", Double),  # when a rate-limited event may be published
    Column("notified_status", Text),  # that of the latest status event
    Column("notifications", _JSON_TYPE),  # the status and time of each recent event
    Column("pool_size", Integer),
    Column("breaches", _JSON_TYPE),  # the guarantee behind each incident
    # The decisions and actions since the active calibrator's activation.
    Column("counted_since", Double),
    Column("active_decisions", BigInteger),
    Column("active_actions", BigInteger),
    UniqueConstraint("dataset_id", "name"),
    sqlite_autoincrement=True,
)

# Answers are written in short transactions under an upload that belongs to no revision yet.
# Attaching it is one update, so a large upload is atomic without holding a lock for long.
uploads = Table(
    "uploads",
    metadata,
    Column("id", _ID_TYPE, primary_key=True),
    Column("revision_id", _ID_TYPE, ForeignKey("revisions.id", ondelete="SET NULL"), index=True),
    _define_required("staging", Boolean),
    _define_required("created_at", Double),
    Column("number", Integer),  # null if it was erased, and remains only as another's ancestor
    Column("parent_id", BigInteger),  # the upload that this one adds to; its rows supersede by id
    Column("total", Integer),  # the answer count, with those of its ancestors
    Column("shape", _JSON_TYPE),
    Column("digest", Text),  # of the body; equal to its parent's if it has no rows of its own
    Column("audits_after", BigInteger),  # Fits exclude audits up to this `seq` by default.
    Column("activated_at", Double),  # null if it has never been the revision's answers
    Column("retired_at", Double),  # when its retention period began
    Column("is_pool", Boolean),  # true for a part of the revision's pool, and otherwise null
    sqlite_autoincrement=True,
)

answers = Table(
    "answers",
    metadata,
    _define_parent_key("upload", primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("answer_id", Text),
    _define_required("answer", Text),  # JSON
    _define_partial_index("answers_by_id", "answer_id", "upload_id", where="answer_id IS NOT NULL"),
)

# For comparisons: each chunk of an upload as JSON arrays of id, raw confidence, correct and weight.
outcomes = Table(
    "outcomes",
    metadata,
    _define_parent_key("upload", primary_key=True),
    Column("position", Integer, primary_key=True),
    _define_required("outcomes", Text),
)

calibrators = Table(
    "calibrators",
    metadata,
    _define_parent_key("dataset", primary_key=True),
    Column("version", Integer, primary_key=True),
    _define_parent_key("revision", index=True),
    _define_required("method", Text),
    _define_required("answers", Integer),
    _define_required("audits", Integer),
    _define_required("created_at", Double),
    # Start of the calibration set. Calibrators with equal values share a change detector.
    _define_required("sample_from", Double),
    _define_required("served_after", BigInteger),  # the last decision `seq` before the fit
    # These two columns, the detector's state, are the only mutable ones.
    Column("breached_at", Double),
    _define_required("watched_after", BigInteger),  # the last `seq` when a breach was cleared
    _define_required("shape", _JSON_TYPE),
    _define_required("options", _JSON_TYPE),
    _define_required("histogram", _JSON_TYPE),
    _define_required("warnings", _JSON_TYPE),
    _define_required("parameters", _JSON_TYPE),
    _define_required("report", _JSON_TYPE),
    _define_required("curve", _JSON_TYPE),
    _define_required("evidence", LargeBinary),
    _define_required("option_evidence", LargeBinary),
    Column("upload_id", BigInteger),
    # These two are null for a fit in format 0001, which was tested at the whole of delta.
    Column("looks", _JSON_TYPE),
    Column("fingerprints", LargeBinary),
    Column("since", Double),  # that of the fit request
)

decisions = Table(
    "decisions",
    metadata,
    Column("seq", _ID_TYPE, primary_key=True),  # the order in which decisions were made
    _define_parent_key("revision"),
    Column("answer_id", Text),  # null once an audit has expired, as are the JSON columns
    _define_required("digest", BigInteger),  # of the answer; identifies a retry
    _define_required("is_binary", Boolean),
    # JSON: each step's name and prediction, or the names of a binary decision's two classes
    Column("chain", Text),
    Column("reply", Text),  # JSON: the latest response
    # A retry leaves the next five unchanged. Otherwise old answers and selectively labelled
    # decisions could enter the random sample.
    _define_required("calibrator", Integer),  # 0 for none
    _define_required("raw_confidence", Double),
    Column("promised", Double),  # the rule's accuracy target, if the dataset's policy would act
    _define_required("acted", Boolean),
    _define_required("decided_at", Double),
    _define_required("all_deferred", Boolean),
    _define_required("audit", Boolean),
    Column("label", Text),  # JSON
    Column("correct", Boolean),
    Column("answer", Text),  # JSON. It can take megabytes, so only fits read it.
    # These three are null unless the policy has rules. A retry leaves them unchanged.
    Column("promise", Text),  # JSON: a `Promise`
    Column("rule_group", Text),  # its `group` and `option`, for queries
    Column("rule_option", Text),
    UniqueConstraint("answer_id", "revision_id"),
    Index("decisions_in_order", "revision_id", "seq"),
    # Without the constant columns in these two, SQLite would choose the index above instead.
    _define_partial_index("decisions_audited", "revision_id", "audit", "seq", where="audit = true"),
    _define_partial_index(
        "decisions_awaiting_label",
        "revision_id",
        "audit",
        "correct",
        "seq",
        where="audit = true AND correct IS NULL AND reply IS NOT NULL",
    ),
    _define_partial_index(
        "decisions_with_audit_labels",
        "revision_id",
        "calibrator",
        "audit",
        where="audit = true AND correct IS NOT NULL",
    ),
    _define_partial_index(
        "decisions_to_expire",
        "revision_id",
        "decided_at",
        where="label IS NULL AND answer_id IS NOT NULL",
    ),
    sqlite_autoincrement=True,
)

pending_labels = Table(
    "pending_labels",
    metadata,
    _define_parent_key("dataset", primary_key=True),
    Column("answer_id", Text, primary_key=True),
    Column("revision_name", Text, primary_key=True),  # empty for any revision
    _define_required("label", Text),  # JSON
    _define_required("created_at", Double),
)

pools = Table(
    "pools",
    metadata,
    _define_parent_key("revision", primary_key=True),
    _define_required("stamp", Text),  # changes with `state`
    _define_required("started_at", Double),  # the `sample_from` of its calibrators
    _define_required("state", LargeBinary),  # `Pool.to_bytes`
)

# Requests for labels, and labels. A label keeps a copy of its answer, so it outlives its pool.
pool_labels = Table(
    "pool_labels",
    metadata,
    _define_parent_key("revision", primary_key=True),
    Column("answer_id", Text, primary_key=True),
    Column("position", Integer),  # in the pool's order; null if the queue does not use it
    Column("request_number", Integer),  # null if the queue has not asked for it
    Column("outcome", Integer),  # this and the next three are null until it is labelled
    Column("labelled_at", Double),
    Column("label", Text),  # JSON
    Column("answer", Text),  # JSON
    Index("pool_labels_in_order", "revision_id", "position"),
)

traffic = Table(
    "traffic",
    metadata,
    _define_parent_key("revision", primary_key=True),
    Column("hour", Integer, primary_key=True),  # since the epoch
    _define_required("decisions", BigInteger),
    _define_required("acted", BigInteger),
    Column("audits", BigInteger),  # This and the following are null for 0.
    Column("labelled", BigInteger),
    Column("audited_actions", BigInteger),
    Column("labelled_actions", BigInteger),
    Column("correct_actions", BigInteger),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    _define_required("worker_id", Text),
    _define_required("expires_at", Double),
)

# The webhook URLs of each running worker. A URL can be a secret, so only its SHA-256 is stored.
webhook_subscriptions = Table(
    "webhook_subscriptions",
    metadata,
    Column("url_digest", Text, primary_key=True),
    Column("worker_id", Text, primary_key=True),
    _define_required("expires_at", Double),
)

# The transactional outbox: one row for each event and URL, until it is delivered or abandoned.
webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    Column("id", _ID_TYPE, primary_key=True),
    _define_required("url_digest", Text),
    _define_required("event_id", Text),
    _define_required("payload", Text),  # JSON
    _define_required("created_at", Double),
    _define_required("attempt_count", Integer),
    _define_required("next_attempt_at", Double),
    Index("webhook_deliveries_in_order", "url_digest", "id"),
    sqlite_autoincrement=True,
)
