"""Curves and fields: a basis that turns each into a few scores, and a model for each score."""
