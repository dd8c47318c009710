"""A call's tables as the WITH queries of one statement, for steps to describe themselves on."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.lexer import TokenKind, tokenize
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.workspace import Workspace

T = TypeVar("T")

# Between parentheses, it may be a type's length or scale.
_WHOLE_NUMBER = re.compile(r"'[\s+-]*\d\w*\s*'")


class CannotCompile(Problem):
    """The steps must run one by one. Nobody is shown this."""

    def __init__(self, template: str = "The steps cannot run as one.", **parameters: Any) -> None:
        super().__init__(template, **parameters)


class WithQueries(Workspace):
    """It knows its tables' columns, and refuses to look at their rows."""

    role = "macro"

    def __init__(
        self,
        scratch: Workspace,
        names: Mapping[str, str],
        definitions: str,
        shape: str,
        learned: dict[str, Any],
    ) -> None:
        """`names` gives each table's WITH query. `shape` is equal where their columns must be, and
        `learned` holds what the database has said of each shape."""
        super().__init__(scratch.session, scratch.schema)
        self._scratch, self._names = scratch, names
        self._with = sql.SQL(f"with {definitions}\n" if definitions else "")
        self._shape, self._learned = shape, learned

    def table(self, name: str) -> sql.Identifier:
        if name not in self._names:
            raise CannotCompile
        return sql.Identifier(self._names[name])

    def find(self, name: str) -> list[Column]:
        return self._ask(sql.SQL("table {}").format(self.table(name)), self._scratch.columns_of)

    def is_large(self, name: str) -> bool:
        return False

    def type_of(self, query: sql.Composable) -> str:
        return self._ask(query, self._scratch.type_of)

    def _ask(self, query: sql.Composable, ask: Callable[[sql.Composable], T]) -> T:
        key = shape_of(query.as_string(), after=self._shape)
        if key not in self._learned:
            self._learned[key] = ask(self._with + query)
        answer: T = self._learned[key]
        return answer

    def texts(self, query: sql.Composable, *first: sql.Composable) -> NoReturn:
        raise CannotCompile

    def run(self, statement: sql.Composable) -> NoReturn:
        raise CannotCompile

    def relation(self, dimension: Value) -> NoReturn:
        raise CannotCompile


def shape_of(query: str, *, after: str) -> str:
    """Equal for queries that differ only inside their quotes, which has no say in a type."""
    tokens = list(tokenize(query)) if "'" in query else []
    kept = (
        "''"
        if token.kind is TokenKind.STRING
        and (following.text == "::" or not _WHOLE_NUMBER.fullmatch(token.text))
        else token.text
        for token, following in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True)
    )
    return digest(f"{after} {''.join(kept) or query}")
