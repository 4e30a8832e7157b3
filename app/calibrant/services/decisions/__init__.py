"""Serving, recording and querying decisions."""
