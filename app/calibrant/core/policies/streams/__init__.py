"""Policies on a labelling queue's stream. The queue and its calibrators share this code."""
