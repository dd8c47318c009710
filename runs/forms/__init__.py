"""The forms of the run pages."""
