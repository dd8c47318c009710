"""Trying things out: previews and test runs, which change nothing."""
