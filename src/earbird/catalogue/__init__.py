"""Labelled recordings and their splits."""
