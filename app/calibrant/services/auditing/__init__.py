"""Audit sampling and breach detection, which labels, fits and the monitor share."""
