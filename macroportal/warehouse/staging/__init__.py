"""The copies of its sources that a fan-out's calls read."""
