"""The search over Gaussian-process structures, on one set of rows."""
