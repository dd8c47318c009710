"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula.

A text that already looks guarded gets one more apostrophe, so that removing one always gives
back the original.
"""

import re

from psycopg import sql

_TRIGGERS = "=+@\t\r\n-"
_NEEDS_GUARD = f"'*[{_TRIGGERS}]"
_GUARD = re.compile(rf"(?<![^\0])'(?={_NEEDS_GUARD})".encode())


def guard(text: str) -> str:
    return "'" + text if re.match(_NEEDS_GUARD, text) else text


def guard_sql(text: sql.Composable) -> sql.Composed:
    # Testing the first character avoids the regular expression for nearly every row.
    return sql.SQL(
        'CASE WHEN ascii({text}) = ANY({codes}::int[]) AND {text} COLLATE "C" ~ {pattern} '
        "THEN '''' || {text} ELSE {text} END"
    ).format(text=text, codes=[*map(ord, _TRIGGERS + "'")], pattern="^" + _NEEDS_GUARD)


def unguard(cells: bytes) -> bytes:
    """Remove the guard from one cell, or from several joined by NUL."""
    return _GUARD.sub(b"", cells) if b"'" in cells else cells
