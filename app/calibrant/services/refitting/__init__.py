"""Automatic refits, for datasets with `auto_refit`."""
