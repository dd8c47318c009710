"""One call of a macro."""
