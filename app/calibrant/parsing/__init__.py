"""Validation of every accepted input format, and conversion to `core.answers.Answers`."""
