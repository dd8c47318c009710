"""What a script seems to do, going by its text.

Planning and the copies kept for a retry rest on these guesses. What a script did is known from its
locks, once it has run.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from macroportal.warehouse.sql.lexer import Token, TokenKind
from macroportal.warehouse.sql.templates import identifier, script

_EMPTIES = re.compile(r"truncate .*|delete from \S+( \. \S+)?|refresh materialized view .*")
_DROPS = re.compile(r"drop table if exists \S+( , \S+)*( cascade)?")
_DISCARDS = re.compile(
    r'\b(?:drop\s+(?:table|(?:materialized\s+)?view)|truncate)\b([^;]*)|replace\s+view\s+((?:"[^"]*"|\S)+)',
    re.IGNORECASE,
)
_RESTARTS = re.compile(r"\b(drop\s+sequence|restart|setval)\b", re.IGNORECASE)
_CHANGING = {"delete", "update", "merge", "truncate", "drop", "conflict", "alter", "do", "call"}
_DEFINING = {
    *("function", "procedure", "routine", "aggregate", "operator"),
    *("type", "domain", "collation", "cascade"),
}


def only_adds_rows(text: str) -> bool:
    """Perhaps to a table that it creates if that is missing."""
    words = script(text).words
    return not (words & _CHANGING or ("create" in words and "exists" not in words))


def only_writes_rows(text: str) -> bool:
    """Whether each statement is an INSERT, an UPDATE, a DELETE or a MERGE."""
    verbs = {shape.partition(" ")[0] for shape, _ in _statements(text)}
    return verbs <= {"insert", "update", "delete", "merge"}


def may_write_functions(text: str) -> bool:
    """Or types, in a DO block too."""
    return bool(words_in(text) & _DEFINING)


def restarts_sequence(text: str) -> bool:
    return bool(_RESTARTS.search(text))


def emptied(text: str) -> set[str]:
    """The tables that it surely empties before any other use, with the keywords around them."""
    before, found = set[str](), set[str]()
    for shape, tokens in _statements(text):
        if _EMPTIES.fullmatch(shape):
            names = filter(None, map(identifier, tokens))
            found.update(name for name in names if not words_in(name) <= before)
        elif not shape.startswith("create table if not exists "):
            before.update(*(words_in(token.text) for token in tokens))
    return found


def dropped_first(text: str) -> Iterator[str]:
    """The tables of the `drop table if exists` that it begins with."""
    for shape, tokens in _statements(text):
        if not _DROPS.fullmatch(shape):
            return
        yield from filter(None, map(identifier, tokens[4::2]))


def makes_anew(text: str, name: str) -> bool:
    """Whether a script that makes this table or view takes no notice of one that is there."""
    before = r"drop\s+[\w\s]+?\s+if\s+exists[^;]*?|or\s+replace\s+view\s+\S*?"
    return bool(re.search(rf"(?:{before})(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def discarded(text: str) -> Iterator[str]:
    """The tables that it may drop, empty or define again, in a DO block too, and some keywords."""
    for statement in map("".join, _DISCARDS.findall(text)):
        for quoted, bare in re.findall(r'"((?:[^"]|"")+)"|([\w{}$]+)', statement):
            yield quoted.replace('""', '"') or re.sub(r"\{.*?\}|[A-Z]", _folded, bare)


def _folded(found: re.Match[str]) -> str:
    """PostgreSQL lowers a bare name's letters. A variable keeps its own."""
    return found[0] if found[0].startswith("{") else found[0].lower()


def _statements(text: str) -> Iterator[tuple[str, list[Token]]]:
    template = script(text)
    code = map(template.at, range(len(template.code)))
    for is_end, group in groupby(code, lambda token: token.text == ";"):
        tokens = list(group)
        words = ("x" if t.kind is TokenKind.QUOTED_NAME else t.text.lower() for t in tokens)
        if not is_end:
            yield " ".join(words), tokens


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
