"""Capitals and alphabetical order, with the same answer on every server.

PostgreSQL's own lower(), upper() and < follow the server's locale: under C, É is no capital and
comes after z. So everything here runs under C, which every server has, and spells out the rest.
"""

from collections.abc import Callable, Iterable
from functools import cache
from unicodedata import is_normalized

from psycopg import sql

# Latin, Greek, Cyrillic and Armenian letters beyond ASCII.
_LETTERS = [chr(code) for code in (*range(0xC0, 0x590), *range(0x1E00, 0x2000))]
_WESTERN = "àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿœ"
# How a dictionary files the letters that are not a plain letter with an accent.
_FILED_AS = dict(zip("ØøĐđÐðŁłĦħ\u0131\u2019", "ooddddllhhi'", strict=True))
_FILED_AS_TWO = {"Æ": "ae", "æ": "ae", "Œ": "oe", "œ": "oe", "ß": "ss"}


def contains(cell: sql.Composable, text: str) -> sql.Composed:
    """In upper or lower case. The cell may be of any type."""
    return sql.SQL("strpos({}, {}) > 0").format(*_in_one_case(cell, text))


def starts_with(cell: sql.Composable, text: str) -> sql.Composed:
    """In upper or lower case. The cell may be of any type."""
    return sql.SQL("starts_with({}, {})").format(*_in_one_case(cell, text))


def upper(cell: sql.Composable) -> sql.Composed:
    plain = sql.SQL("upper({})").format(_bare(cell))
    return _recased(cell, plain, sql.SQL("replace({}, 'ß', 'SS')").format(plain), str.upper)


def lower(cell: sql.Composable) -> sql.Composed:
    plain = sql.SQL("lower({})").format(_bare(cell))
    return _recased(cell, plain, plain, str.lower)


def _recased(
    cell: sql.Composable, plain: sql.Composed, begun: sql.Composed, case: Callable[[str], str]
) -> sql.Composed:
    """`plain` is the result for ASCII text, and `begun` lacks only the letters that map to one."""
    # translate() goes through its whole list for each character, so most text gets a short one.
    return sql.SQL(
        r"case when {} then {} when {} !~ '[\u0100-\u0151\u0154-\u1fff]' then {} else {} end "
        'collate "default"'
    ).format(
        _is_ascii(cell),
        plain,
        _bare(cell),
        _translated(begun, ((c, case(c)) for c in _WESTERN + _WESTERN.upper())),
        _translated(begun, ((c, case(c)) for c in _LETTERS if len(case(c)) == 1)),
    )


def sort_terms(cell: sql.Composable) -> list[sql.Composed]:
    """What to put in ORDER BY for a text, each with the direction. Capitals and accents count only
    between texts that are otherwise the same."""
    return [_filed(cell), _bare(cell)]


def compared(cell: sql.Composable, sign: str, other: sql.Composable) -> sql.Composed:
    """`cell < other`, or another of the four signs, in the order of `sort_terms`."""
    return sql.SQL("({}, {}) {} ({}, {})").format(
        *sort_terms(cell), sql.SQL(sign), *sort_terms(other)
    )


def extreme(
    function: str, cell: sql.Composable, rows: sql.Composable | None = None
) -> sql.Composed:
    """The aggregate `min` or `max` in the order of `sort_terms`, of the rows that pass a test."""
    return sql.SQL(
        '({}(array[{}, {}]) filter (where {} is not null and {}))[2] collate "default"'
    ).format(sql.SQL(function), *sort_terms(cell), cell, rows or sql.SQL("true"))


def _filed(cell: sql.Composable) -> sql.Composed:
    """The text in lower case and without accents."""
    plain = sql.SQL(r"lower(regexp_replace(normalize({}, nfkd), '[\u0300-\u036f]', '', 'g'))")
    rare = latin = plain.format(_bare(cell))
    for letter, two in _FILED_AS_TWO.items():
        rare = sql.SQL("replace({}, {}, {})").format(rare, letter, two)
    return sql.SQL("case when {} then lower({}) when {} !~ {} then {} else {} end").format(
        _is_ascii(cell),
        _bare(cell),
        _bare(cell),
        rf"[{''.join(_FILED_AS | _FILED_AS_TWO)}\u01e2-\u1fff]",
        latin,
        _translated(rare, _filed_letters().items()),
    )


@cache
def _filed_letters() -> dict[str, str]:
    foreign = {c: _small(c) for c in _LETTERS if "\u0391" <= c <= "\u042f"}
    return _FILED_AS | {c: small for c, small in foreign.items() if is_normalized("NFKD", c)}


def _in_one_case(cell: sql.Composable, text: str) -> tuple[sql.Composable, str]:
    """Only the letters of `text` need the same case in the cell, and few of them are not ASCII."""
    wanted = "".join(map(_small, text))
    pairs = ((other, c) for c in sorted(set(wanted)) for other in _other_cases().get(c, ()))
    return _translated(sql.SQL("lower({})").format(_bare(cell)), pairs), wanted


@cache
def _other_cases() -> dict[str, list[str]]:
    others: dict[str, list[str]] = {}
    for letter in map(chr, range(0x80, 0x1F000)):
        if (small := _small(letter)) != letter:
            others.setdefault(small, []).append(letter)
    return others


def _small(letter: str) -> str:
    """One letter for all its cases. No other letter stands for an ASCII one."""
    cases = (letter.casefold(), letter.lower())
    return next((c for c in cases if len(c) == 1 and c.isascii() == letter.isascii()), letter)


def _translated(text: sql.Composed, pairs: Iterable[tuple[str, str]]) -> sql.Composed:
    changed = {old: new for old, new in pairs if old != new}
    call = sql.SQL("translate({}, {}, {})")
    return call.format(text, "".join(changed), "".join(changed.values())) if changed else text


def _bare(cell: sql.Composable) -> sql.Composed:
    return sql.SQL('({})::text collate "C"').format(cell)


def _is_ascii(cell: sql.Composable) -> sql.Composed:
    return sql.SQL("octet_length(({0})::text) = length(({0})::text)").format(cell)
