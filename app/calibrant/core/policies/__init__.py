"""Decision policies: which calibrated answers are acted on."""
