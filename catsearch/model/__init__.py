"""The fitted ensemble: its predictive law, level correlations, groups and orders."""
