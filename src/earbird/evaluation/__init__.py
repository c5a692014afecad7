"""Metrics, analyses, thresholds, run files and the report."""
