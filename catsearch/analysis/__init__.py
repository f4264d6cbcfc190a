"""Questions put to a fitted model."""
