"""The forms of the pages of workflows."""
