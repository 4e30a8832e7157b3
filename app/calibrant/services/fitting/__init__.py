"""Fitting a calibrator, and deciding whether it goes into use."""
