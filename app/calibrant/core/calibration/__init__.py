"""Calibration methods, and their evaluation by cross-fitting."""
