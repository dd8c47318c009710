"""What can be told of a binding's filter from its words.

The filter itself always runs unchanged. Where these answers are too cautious they cost time only.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise

from macroportal.warehouse.lexer import Kind
from macroportal.warehouse.placeholders import names_in
from macroportal.warehouse.templates import SqlTemplate, identifier

# What may stand before a parenthesis in a filter that reads nothing but its own row.
_PURE = {
    *("and", "or", "not", "in", "any", "all", "between", "like", "ilike", "when", "then", "else"),
    *("cast", "coalesce", "nullif", "least", "greatest", "abs", "round", "floor", "ceil", "mod"),
    *("lower", "upper", "trim", "left", "right", "substr", "substring", "length", "starts_with"),
    *("date", "date_trunc", "date_part", "extract", "make_date", "to_char", "numeric"),
}
_RANGE = ("<", ">", "<=", ">=", "between")


def is_pure(condition: SqlTemplate) -> bool:
    """Whether it gives the same answer for a row whenever it is asked, and whoever asks."""
    tokens = [condition.at(place) for place in range(len(condition.code))]
    called = (identifier(token) for token, after in pairwise(tokens) if after.text == "(")
    return (
        all(name is None or name in _PURE for name in called)
        and not condition.words & {"select", "table", "values", "ctid", "xmin", "tableoid"}
        and not any(names_in(name) for name in condition.identifiers)
    )


def compared_columns(
    condition: SqlTemplate, columns: Collection[str], varying: Collection[str]
) -> list[str]:
    """The columns that an index should have, for a filter whose `varying` names change: those
    compared for equality, then one with a range."""
    equal: list[str] = []
    ranged: list[str] = []
    for column, operator, names in _comparisons(condition, columns):
        if any(name in varying for name in names):
            (ranged if operator in _RANGE else equal).append(column)
    return list(dict.fromkeys([*equal, *ranged[:1]]))


def _comparisons(
    condition: SqlTemplate, columns: Collection[str]
) -> Iterator[tuple[str, str, set[str]]]:
    """Each column that stands beside an operator, with the variables on the other side."""
    for place in range(len(condition.code)):
        name = identifier(condition.at(place))
        if name is None or name not in columns:
            continue
        for direction in (1, -1):
            operator = condition.at(place + direction).text.lower()
            if operator in ("=", "in", *_RANGE):
                yield name, operator, _operand_names(condition, place + 2 * direction, direction)
                break


def _operand_names(condition: SqlTemplate, place: int, direction: int) -> set[str]:
    names: set[str] = set()
    while (token := condition.at(place)).text.lower() not in ("", "and", "or"):
        if token.kind in (Kind.PLACEHOLDER, Kind.STRING):
            names |= names_in(token.text)
        place += direction
    return names
