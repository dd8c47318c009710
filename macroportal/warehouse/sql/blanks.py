"""Blank cells, and the spaces around a text."""

from psycopg import sql

# Exports and spreadsheets pad with tabs, line breaks and no-break spaces too.
_SPACES = sql.SQL(r"U&' \0009\000A\000D\00A0\2007\2009\202F\3000'")


def trimmed(cell: sql.Composable) -> sql.Composed:
    return sql.SQL("btrim({}::text, {})").format(cell, _SPACES)


def is_filled(cell: sql.Composable) -> sql.Composed:
    """NULL, not false, for a NULL cell."""
    return sql.SQL("{} <> ''").format(trimmed(cell))
