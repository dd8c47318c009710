"""The tables that some SQL seems to read and write. For hints only: no result depends on it."""

from collections.abc import Iterator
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
    local = {
        identifier(template.at(place - 1))
        for place in range(len(template.code))
        if template.at(place).text.lower() == "as"
        and template.at(place + 1).text.lower() in ("(", "materialized", "not")
    }
    found = list(table_places(template))
    return Mentions(
        frozenset(name for _, name, written in found if not written and name not in local),
        frozenset(name for _, name, written in found if written),
    )


def table_places(template: SqlTemplate) -> Iterator[tuple[int, str, bool]]:
    """The place and name of each table or WITH query, and whether it is written there."""
    words = ["", *(template.at(place).text.lower() for place in range(len(template.code)))]
    # For each open parenthesis: the word before it, and whether a FROM list is under way in it.
    openers, in_from = [""], [False]
    # Whether it is in a DROP or a TRUNCATE, which may list several.
    in_drop = False
    for place in range(len(template.code)):
        before, word = words[place : place + 2]
        if word == "(":
            openers.append(before)
            in_from.append(False)
        elif word == ")" and len(openers) > 1:
            del openers[-1], in_from[-1]
        elif word in _END_OF_FROM:
            in_from[-1] = in_drop = False
        elif (
            word in ("into", "truncate")
            or (word == "update" and before not in ("for", "do", "key", "then"))
            or (word in ("table", "view") and before in _WRITE_VERBS)
            or (word == "from" and before == "delete")
        ):
            yield from _table_after(template, place, written=True)
            in_drop = "truncate" in (before, word) or before == "drop"
        elif word == "," and in_drop:
            yield from _table_after(template, place, written=True)
        elif word in ("join", "table", "using") or (word == "," and in_from[-1]):
            yield from _table_after(template, place)
        elif word == "from" and before != "distinct" and openers[-1] not in _FUNCTIONS_WITH_FROM:
            in_from[-1] = True
            yield from _table_after(template, place)


def _table_after(
    template: SqlTemplate, place: int, *, written: bool = False
) -> Iterator[tuple[int, str, bool]]:
    place += 1
    while template.at(place).text.lower() in _NOISE:
        place += 1
    if template.at(place + 1).text == ".":
        if identifier(template.at(place)) != PROJECT_SCHEMA:
            return
        place += 2
    is_function = template.at(place + 1).text == "(" and not written
    if not is_function and (name := identifier(template.at(place))):
        yield place, name, written
