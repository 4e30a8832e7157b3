"""Statistical routines on NumPy arrays, with no I/O and no framework dependencies."""
