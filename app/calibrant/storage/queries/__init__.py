"""SQL queries, one module per table."""
