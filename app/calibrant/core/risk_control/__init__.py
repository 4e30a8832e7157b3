"""Threshold selection with a finite-sample guarantee on selective accuracy."""
