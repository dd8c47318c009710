"""The tables that some SQL seems to read and write. For hints only: no result depends on it."""

from dataclasses import dataclass
from functools import lru_cache

from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.sql.templates import SqlTemplate, identifier, script

_WRITE_VERBS = ("create", "drop", "alter", "truncate", "unlogged", "replace", "materialized")
_NOISE = ("if", "not", "exists", "only", "lateral", "table")
_END_OF_FROM = (
    *("where", "group", "order", "having", "limit", "window", "returning", "set", "select"),
    *("union", "intersect", "except", ";"),
)
_FUNCTIONS_WITH_FROM = ("extract", "substring", "trim", "overlay")


@dataclass(frozen=True)
class Mentions:
    reads: frozenset[str]
    writes: frozenset[str]


@lru_cache(maxsize=2048)
def mentions(text: str) -> Mentions:
    template = script(text)
    words = ["", *(template.at(place).text.lower() for place in range(len(template.code))), ""]
    reads: set[str | None] = set()
    writes: set[str | None] = set()
    local: set[str | None] = {None}
    # For each open parenthesis: the word before it, and whether a FROM list is under way in it.
    openers, in_from = [""], [False]
    for place in range(len(template.code)):
        before, word, after = words[place : place + 3]
        if word == "(":
            openers.append(before)
            in_from.append(False)
        elif word == ")" and len(openers) > 1:
            del openers[-1], in_from[-1]
        elif word in _END_OF_FROM:
            in_from[-1] = False
        elif word == "as" and after in ("(", "materialized", "not"):
            local.add(identifier(template.at(place - 1)))
        elif (
            word in ("into", "truncate")
            or (word == "update" and before not in ("for", "do", "key", "then"))
            or (word in ("table", "view") and before in _WRITE_VERBS)
            or (word == "from" and before == "delete")
        ):
            writes.add(_table_after(template, place, call_ok=True))
        elif word in ("join", "table", "using") or (word == "," and in_from[-1]):
            reads.add(_table_after(template, place))
        elif word == "from" and before != "distinct" and openers[-1] not in _FUNCTIONS_WITH_FROM:
            in_from[-1] = True
            reads.add(_table_after(template, place))
    return Mentions(frozenset(filter(None, reads - local)), frozenset(filter(None, writes)))


def _table_after(template: SqlTemplate, place: int, *, call_ok: bool = False) -> str | None:
    place += 1
    while template.at(place).text.lower() in _NOISE:
        place += 1
    if template.at(place + 1).text == ".":
        if identifier(template.at(place)) != PROJECT_SCHEMA:
            return None
        place += 2
    is_function = template.at(place + 1).text == "(" and not call_ok
    return None if is_function else identifier(template.at(place))
