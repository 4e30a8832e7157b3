"""Fitting and deciding in the caller's process, with the service's engine and parsers."""
