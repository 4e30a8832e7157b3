"""Choosing which answers of a pool to label, and fitting a calibrator to those labels."""
