"""`{name}` in SQL. A value is always data: a typed literal, or quoted text inside quotes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.guesses import Literals
from macroportal.warehouse.sql.lexer import Token, TokenKind, tokenize
from macroportal.warehouse.sql.names import check_text, checked_name
from macroportal.warehouse.sql.placeholders import (
    IN_ESCAPE_STRING,
    Parts,
    Placeholder,
    Variables,
    fill,
    names_in,
    names_of,
    needs_variables,
    split,
    unknown_variable,
)
from macroportal.warehouse.sql.values import DIMENSION, INTEGER_TYPES, UNCLEAR_DATE, UNTYPED, Value

Relations: TypeAlias = Callable[[Value], sql.Composable]

MAX_BLOCK_DEPTH = 8
_BLANK = (TokenKind.SPACE, TokenKind.COMMENT)
_STRINGS = (TokenKind.STRING, TokenKind.DOLLAR_STRING)
_CERTAIN = ("date", "numeric", *INTEGER_TYPES)
_QUANTIFIERS = ("any", "some", "all")
_CONNECTIVES = ("and", "or", "not", "in", "where", *_QUANTIFIERS)


@dataclass(frozen=True)
class SqlTemplate:
    tokens: tuple[Token, ...]
    # The indexes of the tokens that are neither space nor comment.
    code: tuple[int, ...]
    # The places in `code` of the tokens that hold braces.
    slots: tuple[int, ...]
    # The bodies of DO blocks and functions, by their place in `code`.
    blocks: dict[int, "SqlTemplate"]

    def at(self, place: int) -> Token:
        inside = 0 <= place < len(self.code)
        return self.tokens[self.code[place]] if inside else Token(TokenKind.SPACE, "")

    @cached_property
    def names(self) -> frozenset[str]:
        """The variables that it uses, or may use."""
        names: set[str] = set()
        for place in self.slots:
            if place in self.blocks:
                names |= self.blocks[place].names
            else:
                names |= names_of(_parts(self.at(place)))
        return frozenset(names)

    @cached_property
    def words(self) -> frozenset[str]:
        """Its keywords and unquoted names, in lower case."""
        return frozenset(one.text.lower() for one in self.tokens if one.kind is TokenKind.WORD)

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """Every word and quoted name, as the name that it would stand for."""
        return frozenset(filter(None, map(identifier, self.tokens)))

    @cached_property
    def has_escaped_name(self) -> bool:
        """Whether it spells a name as `U&"…"`, which is not among its `identifiers`."""
        return any(token.text.startswith(('U&"', 'u&"')) for token in self.tokens)

    def render(
        self, variables: Variables, relations: Relations, *, null_matches: bool = False
    ) -> sql.SQL:
        """With `null_matches`, `column = {x}` holds for a NULL column when `x` is NULL."""
        texts = [token.text for token in self.tokens]
        given: dict[int, Value] = {}
        for place in self.slots:
            token = self.at(place)
            if place in self.blocks:
                body = self.blocks[place].render(variables, relations).as_string()
                texts[self.code[place]] = " " + sql.quote(body)
                continue
            whole = _whole_value(token, variables)
            is_table = whole and whole.type == DIMENSION and token.kind is TokenKind.PLACEHOLDER
            before, after = self.at(place - 1).text, self.at(place + 1).text
            if is_table and after != "." and {before, after} & {"=", "<>", "!="}:
                raise dimension_as_value(token.text[1:-1])
            texts[self.code[place]] = _expand(token, whole, variables, relations)
            if null_matches and whole and whole.text is None:
                self._match_null(place, texts)
            if value := _as_the_server_sees(token, whole, variables):
                given[place] = value
        # Only text that holds a digit can be mistaken, which spares most renderings the search.
        if any(v.type not in _CERTAIN and re.search(r"\d", v.label) for v in given.values()):
            self._prevent_guesses(given, texts)
        return sql.SQL("".join(texts))

    def _prevent_guesses(self, given: dict[int, Value], texts: list[str]) -> None:
        code = [self.tokens[index] for index in self.code]
        written = {p: Value(UNTYPED, _inside(t)) for p, t in enumerate(code) if t.kind in _STRINGS}
        literals = Literals(code, written | given, given.keys())
        literals.check_dates()
        for span in literals.numbers():
            texts[self.code[span[0]]] = "(" + texts[self.code[span[0]]]
            texts[self.code[span[-1]]] += ")::numeric "

    def _match_null(self, place: int, texts: list[str]) -> None:
        left, right = self._operand(place)
        ends = self.at(right + 1).text.lower() in ("", ")", "and", "or")
        if self.at(place - 1).text == "=" and right == place and ends:
            # Unlike IS NOT DISTINCT FROM, this form can use an index.
            texts[self.code[place - 1]], texts[self.code[place]] = " is", " null "
            return
        for side in (left - 1, right + 1):
            if self.at(side).text == "=" and self.at(side + 1).text.lower() not in _QUANTIFIERS:
                texts[self.code[side]] = " is not distinct from "
                return

    def _operand(self, place: int) -> tuple[int, int]:
        """The first and last place of `{x}` with the casts and one-argument calls around it."""
        left = right = place
        while True:
            after = self.at(right + 1).text.lower()
            if after in ("::", "as"):
                right += 2
            elif self.at(left - 1).text == "(" and after == ")":
                left, right = left - 1, right + 1
                caller = self.at(left - 1)
                left -= caller.kind is TokenKind.WORD and caller.text.lower() not in _CONNECTIVES
            else:
                return left, right


def dimension_as_value(name: str) -> Problem:
    return Problem(
        "In SQL a dimension is a table of members, not one value. Write “column in (select member "
        "from {%(name)s})” for the member and all below it, or '{%(name)s}' in quotes for "
        "its name.",
        name=name,
    )


@lru_cache(maxsize=512)
def script(text: str, depth: int = 0) -> SqlTemplate:
    """Any number of statements."""
    check_text(text)
    return _template(tuple(tokenize(text)), depth)


@lru_cache(maxsize=512)
def fragment(text: str) -> SqlTemplate:
    """One query or expression, which can be put inside other SQL without changing that SQL."""
    tokens = list(script(text).tokens)
    while tokens and (tokens[-1].kind in _BLANK or tokens[-1].text == ";"):
        tokens.pop()
    if not tokens:
        raise Problem("This SQL is empty.")
    depth = 0
    for token in tokens:
        if token.text == ";":
            raise Problem("Only one statement fits here. Use a SQL script step for several.")
        depth += (token.text == "(") - (token.text == ")")
        if depth < 0:
            break
    if depth:
        raise Problem("The parentheses in this SQL do not match.")
    return _template(tuple(tokens), 0)


def _template(tokens: tuple[Token, ...], depth: int) -> SqlTemplate:
    code = tuple(i for i, token in enumerate(tokens) if token.kind not in _BLANK)
    slots, blocks = [], {}
    for place, index in enumerate(code):
        token = tokens[index]
        if (name := identifier(token)) and name.strip() and not names_in(name):
            checked_name(name)
        before = [tokens[i].text.lower() for i in code[max(place - 2, 0) : place]]
        is_block = before[-1:] in (["do"], ["as"]) or before[:-1] == ["language"]
        if not any(part != token.text for part in split(token.text)):
            continue
        slots.append(place)
        if is_block and token.kind in _STRINGS:
            if depth == MAX_BLOCK_DEPTH:
                raise Problem("Blocks of SQL are nested more than %(limit)s deep.", limit=depth)
            blocks[place] = script(_inside(token), depth + 1)
        elif token.kind is TokenKind.UNICODE_QUOTE:
            if needs_variables(token.text):
                raise _inside_unicode_quotes()
        elif token.kind is TokenKind.PLACEHOLDER and index and tokens[index - 1].text.endswith("_"):
            raise Problem(
                "A variable inside a name needs double quotes: write “%(name)s”.",
                name=f'"{tokens[index - 1].text}{token.text}"',
            )
    return SqlTemplate(tokens, code, tuple(slots), blocks)


def _inside_unicode_quotes() -> Problem:
    return Problem("A variable cannot stand inside U&'…'. Use plain quotes.")


def identifier(token: Token) -> str | None:
    if token.kind is TokenKind.WORD:
        # PostgreSQL folds ASCII letters only.
        return token.text.encode().lower().decode()
    return _inside(token) if token.kind is TokenKind.QUOTED_NAME else None


def _inside(token: Token) -> str:
    if token.kind is TokenKind.DOLLAR_STRING:
        size = token.text.index("$", 1) + 1
        return token.text[size:-size]
    quote = token.text[0]
    return token.text[1:-1].replace(quote * 2, quote)


def _parts(token: Token) -> Parts:
    if token.kind in (TokenKind.ESCAPE_STRING, TokenKind.UNICODE_QUOTE):
        return split(token.text, IN_ESCAPE_STRING)
    return split(token.text if token.kind is TokenKind.PLACEHOLDER else _inside(token))


def _whole_value(token: Token, variables: Variables) -> Value | None:
    """The value of a token that is exactly `{name}` or `'{name}'`."""
    match _parts(token):
        case [Placeholder() as only] if token.kind is not TokenKind.QUOTED_NAME:
            value = only.value(variables)
            if not only.is_text(variables):
                return value
            if token.kind is TokenKind.PLACEHOLDER:
                raise unknown_variable(only.name)
    return None


def _as_the_server_sees(token: Token, whole: Value | None, variables: Variables) -> Value | None:
    """Quotes take away a value's type, though a string is still meant as one."""
    if token.kind not in _STRINGS or (whole and whole.type in ("text", "character varying")):
        return whole
    return Value(UNTYPED, whole.text if whole else fill(_inside(token), variables))


def _expand(token: Token, whole: Value | None, variables: Variables, relations: Relations) -> str:
    if token.kind is TokenKind.PLACEHOLDER:
        if whole is None:
            return token.text[1:-1]
        if whole.type == DIMENSION:
            return f" {relations(whole).as_string()} "
        return whole.literal.as_string()
    if token.kind is not TokenKind.QUOTED_NAME:
        _check_counts(token, variables)
    if whole and whole.text is None:
        return " null "
    if token.kind is TokenKind.UNICODE_QUOTE:
        if names_of(_parts(token)) & variables.keys():
            raise _inside_unicode_quotes()
        return token.text
    if token.kind is TokenKind.ESCAPE_STRING:
        return "".join(_escaped(_parts(token), variables))
    text = fill(_inside(token), variables)
    if token.kind is TokenKind.QUOTED_NAME:
        return sql.Identifier(checked_name(text)).as_string()
    quoted = "'" + text.replace("'", "''") + "'"
    # As for a value outside quotes: beside a date, it must fail and not be guessed at.
    if UNCLEAR_DATE.match(text) and names_in(_inside(token)) & variables.keys():
        return quoted + "::text "
    return quoted if token.kind is TokenKind.STRING else f" {quoted} "


def _check_counts(token: Token, variables: Variables) -> None:
    """A driver may have a column `4`, and a pattern such as '\\d{4}' does not mean that column."""
    for part in _parts(token):
        is_count = isinstance(part, Placeholder) and re.fullmatch(r"\{[\d,]+\}", part.written)
        if is_count and (name := is_count[0][1:-1]) in variables:
            raise Problem(
                "Inside quotes, {%(name)s} may be text or the column “%(name)s” of the driver. "
                "Write it outside the quotes for the column, or {{%(name)s}} for the text.",
                name=name,
            )


def _escaped(parts: Parts, variables: Variables) -> Iterator[str]:
    for part in parts:
        # Code points cannot join an escape that stands before them, or end the string.
        if isinstance(part, str):
            yield part
            continue
        text = part.value(variables).label
        yield text if part.is_text(variables) else "".join(f"\\U{ord(c):08x}" for c in text)
