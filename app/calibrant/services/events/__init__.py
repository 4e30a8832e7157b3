"""Events, and their delivery as webhooks."""
