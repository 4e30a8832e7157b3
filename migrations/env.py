"""Runs on the connection, and inside the transaction, that calibrant.storage.schema holds."""

from alembic import context

from calibrant.storage.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
