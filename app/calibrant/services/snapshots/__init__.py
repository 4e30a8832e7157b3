"""The in-memory state that decisions read."""
