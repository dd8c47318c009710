"""The type of each column, and its values in that type."""
