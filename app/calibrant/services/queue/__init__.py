"""Pools of unlabelled answers, and the queue that chooses which to label."""
