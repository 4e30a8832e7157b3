"""Each decision's guarantees, the guarantee behind each breach, and the monitor's counters."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

AUDIT_COUNTS = {
    "audits": "count(*)",
    "labelled": "count(correct)",
    "audited_actions": "count(*) FILTER (WHERE acted)",
    "labelled_actions": "count(correct) FILTER (WHERE acted)",
    "correct_actions": "count(*) FILTER (WHERE acted AND correct)",
}
NEW_COLUMNS = {
    "decisions": dict.fromkeys(["promise", "rule_group", "rule_option"], sa.Text),
    "revisions": {
        "breaches": sa.JSON(none_as_null=True),
        "counted_since": sa.Double,
        "active_decisions": sa.BigInteger,
        "active_actions": sa.BigInteger,
    },
    "traffic": dict.fromkeys(AUDIT_COUNTS, sa.BigInteger),
}


def upgrade():
    for table, columns in NEW_COLUMNS.items():
        for name, column_type in columns.items():
            op.add_column(table, sa.Column(name, column_type))
    # Earlier traffic was not counted by calibrator.
    statement = "UPDATE revisions SET counted_since = :now WHERE active_version IS NOT NULL"
    op.execute(sa.text(statement).bindparams(now=time.time()))
    # SQLite's cast truncates, and floor() may be missing from its build; PostgreSQL's cast rounds.
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    hours = "decided_at / 3600" if is_sqlite else "floor(decided_at / 3600)"
    op.execute(f"""
        INSERT INTO traffic (revision_id, hour, decisions, acted, {", ".join(AUDIT_COUNTS)})
        SELECT revision_id, CAST({hours} AS INTEGER), 0, 0, {", ".join(AUDIT_COUNTS.values())}
        FROM decisions WHERE audit = true GROUP BY 1, 2
        ON CONFLICT (revision_id, hour) DO UPDATE
        SET {", ".join(f"{name} = excluded.{name}" for name in AUDIT_COUNTS)}
    """)
