"""How the levels of a factor relate: their responses, groups and order."""
