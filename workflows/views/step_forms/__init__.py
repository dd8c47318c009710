"""The form of each step, derived from its declaration."""
