"""Estimate the hyperparameters of one structure."""
