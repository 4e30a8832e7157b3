"""Child processes and periodic tasks."""
