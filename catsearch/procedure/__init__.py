"""From runs to a result: one function makes the members, for the final fit and for every fold."""
