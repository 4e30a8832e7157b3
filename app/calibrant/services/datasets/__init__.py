"""Datasets and their revisions."""
