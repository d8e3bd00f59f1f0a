"""Measuring methods against ground truth: case lists, metrics, runs and their tables."""
