"""How a calibration set was sampled: repeated rows, weights, and overlap with earlier sets."""
