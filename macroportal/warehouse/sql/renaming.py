"""Giving variables and tables other names in a user's text, and leaving the rest as written."""

import re
from collections.abc import Collection, Mapping

from macroportal.warehouse.sql.lexer import TokenKind
from macroportal.warehouse.sql.mentions import table_places
from macroportal.warehouse.sql.placeholders import IN_ESCAPE_STRING, IN_TEXT
from macroportal.warehouse.sql.templates import SqlTemplate, identifier, script


def variables_in_text(
    text: str, names: Mapping[str, str], pattern: re.Pattern[str] = IN_TEXT
) -> str:
    def renamed(found: re.Match[str]) -> str:
        old = found["name"]
        return found[0].replace(old, names[old], 1) if old in names else found[0]

    return pattern.sub(renamed, text)


def variables_in_sql(text: str, names: Mapping[str, str]) -> str:
    template = script(text)
    texts = [token.text for token in template.tokens]
    for index in template.code:
        escapes = template.tokens[index].kind is TokenKind.ESCAPE_STRING
        pattern = IN_ESCAPE_STRING if escapes else IN_TEXT
        texts[index] = variables_in_text(texts[index], names, pattern)
    return "".join(texts)


def tables_in_sql(text: str, names: Mapping[str, str], around: Collection[str] = ()) -> str:
    """A column of the same name keeps it. So does a table inside quoted text or a DO block.

    `around` are the tables that the text is an expression on.
    """
    template = script(text)
    texts = [token.text for token in template.tokens]
    for place, name in _relations(template, around).items():
        if name in names:
            # Always quoted, since the name may be one of PostgreSQL's keywords.
            texts[template.code[place]] = f'"{names[name]}"'
    return "".join(texts)


def relations_in_sql(text: str) -> set[str]:
    """The names that `tables_in_sql` would change."""
    return set(_relations(script(text)).values())


def _relations(template: SqlTemplate, around: Collection[str] = ()) -> dict[int, str]:
    """Tables by place, with the WITH queries that hide them and their names before a column."""
    found = {place: name for place, name, _ in table_places(template)}
    tables = {*found.values(), *around}
    for place in range(len(template.code)):
        before, after, then = (template.at(place + by).text.lower() for by in (-1, 1, 2))
        opens_with = before in ("with", "recursive", ",") and (
            after == "(" or (after == "as" and then in ("(", "materialized", "not"))
        )
        if (name := identifier(template.at(place))) in tables and (after == "." or opens_with):
            found[place] = str(name)
    return found
