"""The frozen result of a fit, and what it comes to in words."""
