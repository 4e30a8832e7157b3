"""Monitor status and traffic history."""
