"""Reading a fan-out's sources once, for all its calls."""
