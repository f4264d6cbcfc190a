"""Likelihood, closed-form cross-validation, prediction and criteria."""
