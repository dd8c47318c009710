"""The mistakes that people often make in SQL, and a server's troubles, in words that we translate.

PostgreSQL speaks one language to everyone. An error that is not here is quoted as it came.
"""

import re
from collections.abc import Callable

import psycopg

from macroportal.messages import Message

_BY_TEXT: dict[str, Callable[..., Message]] = {
    r'syntax error at or near "(.*)"': lambda text: Message(
        "The SQL has a syntax error at “%(text)s”, or just before it.", text=text
    ),
    r"syntax error at end of input": lambda: Message(
        "The SQL ends too soon. Look for a missing word or closing bracket."
    ),
    r"unterminated (?:quoted|dollar-quoted|/\*) .*": lambda: Message(
        "The SQL has a quote or a comment that is never closed."
    ),
    r"function (.*) does not exist": lambda call: Message(
        "There is no function %(call)s. Check its name and the types of its arguments.", call=call
    ),
    r"operator does not exist: (.*)": lambda operation: Message(
        "These types do not go together: %(operation)s. Convert one side, as in x::numeric.",
        operation=operation,
    ),
    r'column reference "(.*)" is ambiguous': lambda name: Message(
        "Several tables have a column “%(name)s”. Put its table’s name and a dot before it.",
        name=name,
    ),
    r'column "(.*)" specified more than once': lambda name: Message(
        "Two columns would be named “%(name)s”. Rename one of them.", name=name
    ),
    r'column "(.*)" must appear in the GROUP BY .*': lambda name: Message(
        "The column “%(name)s” must be listed in GROUP BY, or be inside a total such as sum().",
        name=name,
    ),
    r'missing FROM-clause entry for table "(.*)"': lambda name: Message(
        "The SQL uses “%(name)s”, which is not among the tables after FROM.", name=name
    ),
    r'(?:relation|column) "(.*?)"(?: of relation .*)? already exists': lambda name: Message(
        "“%(name)s” already exists. Drop it first, or choose another name.", name=name
    ),
    r'invalid input syntax for type (.*?): "(.*)"': lambda kind, value: Message(
        "“%(value)s” cannot be read as the SQL type %(type)s.", value=value, type=kind
    ),
    r'date/time field value out of range: "(.*)"': lambda value: Message(
        "“%(value)s” is no date or time. Write a date as in 2026-01-31.", value=value
    ),
    r'column "(.*)" is of type (.*) but expression is of type (.*)': lambda name, kind, given: (
        Message(
            "The column “%(name)s” has the SQL type %(type)s, but is given a value of type "
            "%(given)s. Convert the value.",
            name=name,
            type=kind,
            given=given,
        )
    ),
    r"(\w+) types (.*) and (.*) cannot be matched": lambda word, first, second: Message(
        "%(word)s is given the types %(first)s and %(second)s. Convert one to the other.",
        word=word,
        first=first,
        second=second,
    ),
    r"more than one row returned by a subquery .*": lambda: Message(
        "A subquery that stands for one value gave more than one row."
    ),
    r"value too long for type (.*)": lambda kind: Message(
        "A text is too long for the SQL type %(type)s.", type=kind
    ),
    r"cannot drop \w+ (.*) because other objects depend on it": lambda name: Message(
        "“%(name)s” cannot be dropped while a view or a rule depends on it. Drop that first.",
        name=name.strip('"'),
    ),
}
# By SQLSTATE, or by its class.
_BY_STATE = {
    "22003": Message("A number is too large for its SQL type. Convert it, as in x::numeric."),
    "25006": Message("The SQL tries to change something, where it may only read."),
    "53100": Message("The database’s disk is full. Tell an administrator."),
    "53": Message(
        "The database server is short of memory or connections. Try again later, or tell an "
        "administrator."
    ),
}


def in_our_words(error: psycopg.Error) -> Message | None:
    said, state = error.diag.message_primary or "", error.sqlstate or ""
    if state == "P0001":
        return Message("The SQL stopped with its author’s message: %(text)s", text=said[:2000])
    for pattern, wording in _BY_TEXT.items():
        if found := re.fullmatch(pattern, said, re.DOTALL):
            return wording(*(part[:200] for part in found.groups()))
    return _BY_STATE.get(state) or _BY_STATE.get(state[:2])
