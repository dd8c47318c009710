"""A query for MariaDB, MySQL or SQL Server, with its variables taken out as parameters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from psycopg import sql

from macroportal.messages import Problem
from macroportal.outside import failures
from macroportal.warehouse.sql import placeholders
from macroportal.warehouse.sql.placeholders import PLACEHOLDER, Variables
from macroportal.warehouse.sql.values import DIMENSION, UNCLEAR_DATE, UNTYPED, Value


@dataclass(frozen=True)
class Syntax:
    """The patterns in which dialects differ."""

    line_comment: str
    quoted_name: str
    # Whether a backslash may escape a quote. In MariaDB that depends on the server's settings.
    has_escapes: bool = False
    # Where no transaction is read-only: the reserved words with which a batch could write.
    writing_words: tuple[str, ...] = ()


class Statement(NamedTuple):
    # With `%s` for each parameter.
    text: str
    parameters: tuple[object, ...] = ()

    def __str__(self) -> str:
        return self.text % tuple(map(sql.quote, self.parameters))


_ESCAPED_QUOTE = re.compile(r"""(?<!\\)(\\\\)*\\['"]""")


def statement(query: str, variables: Variables, syntax: Syntax) -> Statement:
    """Comments are left out, so that the server cannot read more as SQL than was read here."""
    tokens = list(_tokens(query, syntax))
    while tokens and tokens[-1][1].strip() in ("", ";"):
        tokens.pop()
    _check_is_one_read(tokens, syntax)
    texts, parameters = [], []
    for kind, text in tokens:
        if value := _value(kind, text, variables):
            texts.append(" %s ")
            parameters.append(_parameter(value))
        else:
            texts.append(placeholders.fill(text, variables).replace("%", "%%"))
    return Statement("".join(texts), tuple(parameters))


def ends_with_order(text: str, syntax: Syntax) -> bool:
    """Whether the last clause of a statement, outside all parentheses, is its ORDER BY."""
    depth, is_last = 0, False
    for _, token in _tokens(text.lower(), syntax):
        depth += (token == "(") - (token == ")")
        if not depth and token in ("order", "limit", "offset", "fetch", "lock", "for"):
            is_last = token == "order"
    return is_last


def _tokens(query: str, syntax: Syntax) -> Iterator[tuple[str, str]]:
    pattern = rf"""(?x)(?P<comment>{syntax.line_comment}|/\*(?!M?!)(?s:.*?)\*/)
        |(?P<string>[Nn]?'(?:[^']|'')*+')
        |(?P<quoted>"(?:[^"]|"")*+"|{syntax.quoted_name})
        |(?P<unclosed>['"`\[]|/\*)
        |(?P<placeholder>{PLACEHOLDER})
        |(?P<word>[\w@]+)
        |(?P<symbol>(?s:.))"""
    for found in re.finditer(pattern, query):
        kind, text = str(found.lastgroup), found[0]
        if query.startswith(("/*!", "/*M!"), found.start()):
            raise failures.not_a_read()
        if kind == "unclosed":
            line = query.count("\n", 0, found.start()) + 1
            raise Problem("The %(mark)s on line %(line)s is never closed.", mark=text, line=line)
        if syntax.has_escapes and kind in ("string", "quoted") and _ESCAPED_QUOTE.search(text):
            raise Problem("To put a quote inside quotes, write it twice, with no backslash.")
        yield kind, " " + "\n" * text.count("\n") if kind == "comment" else text


def _check_is_one_read(tokens: list[tuple[str, str]], syntax: Syntax) -> None:
    code = [text.lower() for _, text in tokens if text.strip()]
    if next((text for text in code if text != "("), "") not in ("select", "with") or ";" in code:
        raise failures.not_a_read()
    # No rollback gives a sequence its number back.
    if ("next", "value", "for") in zip(code, code[1:], code[2:], strict=False):
        raise failures.not_a_read()
    depth = 0
    for text in code:
        # A number needs no space before the next word, as in `1delete`.
        is_joined = text[0].isdigit() and text.endswith(syntax.writing_words)
        if is_joined or text in syntax.writing_words:
            raise failures.not_a_read()
        if (depth := depth + (text == "(") - (text == ")")) < 0:
            break
    if depth:
        raise Problem("The parentheses in this SQL do not match.")


def _value(kind: str, text: str, variables: Variables) -> Value | None:
    """None for a token with no variable. Quotes that hold one become one parameter."""
    named = [part for part in placeholders.split(text) if not isinstance(part, str)]
    if kind == "placeholder" and named:
        value = named[0].value(variables)
        # Sent as they are, other braces could hide a quote from the checks.
        if named[0].is_text(variables):
            raise placeholders.unknown_variable(named[0].name)
        if value.type == DIMENSION:
            raise failures.bare_dimension()
        return value
    if all(part.is_text(variables) for part in named):
        return None
    if kind == "quoted" or "\\" in text:
        raise Problem(
            "A variable cannot stand in a quoted name, or between quotes with a backslash. Write "
            "it outside the quotes."
        )
    inside = text.lstrip("Nn")[1:-1].replace("''", "'")
    value = placeholders.evaluate(Value(UNTYPED, inside), variables).as_cell
    return value if value.type == UNTYPED else Value("text", value.text)


def _parameter(value: Value) -> object:
    if value.type == UNTYPED and UNCLEAR_DATE.match(value.label):
        raise Problem(
            "The database could take “%(value)s” for the wrong date. Write a date as in "
            "2026-01-31, or give the variable the type string.",
            value=value.label[:200],
        )
    if value.text is not None and value.type == "numeric":
        return Decimal(value.text)
    if value.text is not None and value.type == "date":
        return date.fromisoformat(str(value.converted("date").text))
    return value.plain
