"""One call of a macro for each row of a driver table."""
