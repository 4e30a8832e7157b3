"""Anytime-valid threshold selection on a stream of answers that are labelled on request."""
