"""Surveys: many recordings scanned once, and tables made from their scores at any time."""
