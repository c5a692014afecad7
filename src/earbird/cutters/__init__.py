"""Cutting audio into the pieces that a network takes."""
