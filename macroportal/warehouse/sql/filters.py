"""What can be told of a binding's filter from its words.

The filter itself always runs unchanged. An answer that is too cautious makes a fan-out slower,
never wrong.
"""

from collections.abc import Collection
from itertools import pairwise

from macroportal.warehouse.sql.names import SYSTEM_COLUMNS
from macroportal.warehouse.sql.placeholders import names_in
from macroportal.warehouse.sql.templates import SqlTemplate, fragment, identifier

# What may stand before a parenthesis in a filter that reads nothing but its own row.
_PURE = {
    *("and", "or", "not", "in", "any", "all", "between", "like", "ilike", "when", "then", "else"),
    *("cast", "coalesce", "nullif", "least", "greatest", "abs", "round", "floor", "ceil", "mod"),
    *("lower", "upper", "trim", "left", "right", "substr", "substring", "length", "starts_with"),
    *("date", "date_trunc", "date_part", "extract", "make_date", "to_char", "numeric"),
}
_RANGE = ("<", ">", "<=", ">=", "between")
_DEPTH = {"(": 1, "[": 1, "case": 1, ")": -1, "]": -1, "end": -1}


def is_pure(condition: SqlTemplate) -> bool:
    """Whether it gives the same answer for a row whenever it is asked, and whoever asks."""
    tokens = [condition.at(place) for place in range(len(condition.code))]
    called = (identifier(token) for token, after in pairwise(tokens) if after.text == "(")
    return (
        all(name is None or name in _PURE for name in called)
        and not condition.words & {"select", "table", "values"}
        and not is_opaque(condition)
    )


def is_opaque(condition: SqlTemplate) -> bool:
    """Whether it may use columns that it does not name."""
    names = condition.identifiers
    return bool(names & SYSTEM_COLUMNS) or any(map(names_in, names)) or condition.has_escaped_name


def uses_row(condition: SqlTemplate, table: str, columns: Collection[str]) -> bool:
    """Whether the table's name may stand for its whole row, as in `md5(sales::text)`."""
    at = condition.at
    return any(
        identifier(at(place + 2 if at(place + 1).text == "." else place)) not in columns
        for place in range(len(condition.code))
        if identifier(at(place)) == table
    )


def conjuncts(condition: SqlTemplate) -> list[SqlTemplate]:
    """The parts between its outermost ANDs: a row passes exactly when it passes them all."""
    cuts, depth, in_between = [], 0, False
    for place, index in enumerate(condition.code):
        # After a dot, a keyword is a column's name.
        word = "" if condition.at(place - 1).text == "." else condition.at(place).text.lower()
        depth += _DEPTH.get(word, 0)
        if depth:
            continue
        if word == "or":
            return [condition]
        if word == "and" and not in_between:
            cuts.append(index)
        in_between = word == "between" or (in_between and word != "and")
    spans = pairwise([-1, *cuts, len(condition.tokens)])
    texts = ["".join(token.text for token in condition.tokens[a + 1 : b]) for a, b in spans]
    return [fragment(text) for text in texts]


def compared_columns(parts: list[SqlTemplate], columns: Collection[str]) -> list[str]:
    """The columns for an index that serves these conditions: equalities first, then one range."""
    equal: list[str] = []
    ranged: list[str] = []
    for part in parts:
        for place in range(len(part.code)):
            name = identifier(part.at(place))
            if name is None or name not in columns:
                continue
            beside = {part.at(place + side).text.lower() for side in (-1, 1)}
            if beside & {"=", "in"}:
                equal.append(name)
            elif beside.intersection(_RANGE):
                ranged.append(name)
    return list(dict.fromkeys([*equal, *ranged[:1]]))
