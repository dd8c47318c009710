"""Changing a small table by hand, and the history of such changes."""
