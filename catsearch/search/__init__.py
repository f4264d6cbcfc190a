"""Drive the search, weight its candidates and validate the result."""
