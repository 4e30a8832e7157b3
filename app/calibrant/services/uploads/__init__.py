"""Uploaded answers: storing, restoring and exporting them."""
