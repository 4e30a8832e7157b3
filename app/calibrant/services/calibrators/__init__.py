"""Stored calibrators and their calibration sets: activation, evaluation and comparison."""
