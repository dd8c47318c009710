"""A table as the grid and the API show it."""
