"""Data workflows on PostgreSQL, reusable as macros."""
