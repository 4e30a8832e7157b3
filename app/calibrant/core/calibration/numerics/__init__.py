"""Numerical routines that the calibration methods share."""
