"""The tables whose rows a script throws away before it does anything else with them."""

import re
from collections.abc import Iterator
from itertools import groupby

from macroportal.warehouse.sql.lexer import Token, TokenKind
from macroportal.warehouse.sql.templates import identifier, script

_EMPTIES = re.compile(r"truncate .*|delete from \S+( \. \S+)?|refresh materialized view .*")
_DROPS = re.compile(r"drop table if exists \S+( , \S+)*( cascade)?")


def emptied(text: str) -> set[str]:
    """With the keywords around them."""
    before, found = set[str](), set[str]()
    for shape, tokens in _statements(text):
        if _EMPTIES.fullmatch(shape):
            names = filter(None, map(identifier, tokens))
            found.update(name for name in names if not _words(name) <= before)
        elif not shape.startswith("create table if not exists "):
            before.update(*(_words(token.text) for token in tokens))
    return found


def dropped_first(text: str) -> Iterator[str]:
    """Those of the `drop table if exists` that it begins with."""
    for shape, tokens in _statements(text):
        if not _DROPS.fullmatch(shape):
            return
        yield from filter(None, map(identifier, tokens[4::2]))


def _statements(text: str) -> Iterator[tuple[str, list[Token]]]:
    template = script(text)
    code = map(template.at, range(len(template.code)))
    for is_end, group in groupby(code, lambda token: token.text == ";"):
        tokens = list(group)
        words = ("x" if t.kind is TokenKind.QUOTED_NAME else t.text.lower() for t in tokens)
        if not is_end:
            yield " ".join(words), tokens


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
