"""What the database may refuse of a step that needs no SQL, said without SQL.

A step checks its columns' types before it runs. These are the refusals that depend on the rows, or
on how a script has set the table up.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors, sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.names import digest

# The template and the parameters' names of each refusal, by the key that stands for it in SQL.
_refusals: dict[str, tuple[str, list[str]]] = {}


def refusal(message: Message, **parameters: str | int | sql.Composable) -> sql.Composed:
    """A condition that ends its query with this message, for the last branch of a CASE. A query
    can so check each row as it goes, where a guard would have to read them all again.

    Plain SQL cannot raise an error. But a failed cast quotes its text, which carries the message.
    """
    key = digest(message.template, 12)
    _refusals[key] = message.template, list(parameters)
    encoded = sql.SQL("encode(convert_to(left(concat({}), 300), 'UTF8'), 'hex')")
    return sql.SQL("concat_ws(':', {}, {})::boolean").format(
        f"refusal {key}", sql.SQL(", ").join(map(encoded.format, parameters.values()))
    )


def _refused(said: str) -> Message | None:
    found = re.search(r"refusal (\w+):([0-9a-f:]*)", said)
    template, names = _refusals.get(found[1], ("", [])) if found else ("", [])
    texts = found[2].split(":") if found else []
    if not template or len(texts) != len(names) or any(len(text) % 2 for text in texts):
        return None
    values = (bytes.fromhex(text).decode(errors="replace") for text in texts)
    return Message(template, **dict(zip(names, values, strict=True)))


@contextmanager
def in_plain_words() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if message := _reason(error):
            raise Problem.of(message) from error
        raise


def _reason(error: psycopg.Error) -> Message | None:
    diag = error.diag
    # The routine's name is the same in every language that a server may speak.
    routine = diag.source_function or ""
    match error:
        case errors.InvalidTextRepresentation():
            return _refused(diag.message_primary or "")
        case errors.DatetimeFieldOverflow() if routine in _DATE_ARITHMETIC:
            return Message("A date would be out of range. Check the number of days or months.")
        case errors.ProgramLimitExceeded() if routine in _ROW_SIZE:
            return _TOO_WIDE
        case errors.TooManyColumns():
            return _TOO_WIDE
        case errors.NumericValueOutOfRange():
            return Message(
                "A result is too large for its column’s type. If the column holds integers, "
                "multiply it by 1.0 first, which makes them decimals."
            )
        case errors.NotNullViolation():
            return Message(
                "The column “%(column)s” of “%(name)s” may not be blank, and a row would leave it "
                "so. Give it a value.",
                column=diag.column_name or "",
                name=diag.table_name or "",
            )
        case errors.IntegrityError() if not (diag.constraint_name or "pg_").startswith("pg_"):
            return Message(
                "A row would break the rule “%(rule)s”, which a script has put on the table "
                "“%(name)s”. Correct the rows, or remove that rule.",
                rule=diag.constraint_name or "",
                name=diag.table_name or "",
            )
        case errors.GeneratedAlways():
            return Message(
                "A script has made the table fill one of these columns by itself, so a step "
                "cannot set it. Leave that column out."
            )
        case errors.ObjectNotInPrerequisiteState() | errors.WrongObjectType() if routine in _VIEWS:
            return Message(
                "This table is a view, whose rows are worked out from other tables. Change those, "
                "or copy it with an Extract step first."
            )
        case errors.FeatureNotSupported() if routine in _RETYPING:
            return Message(
                "A column needs a wider type to hold its new values, which it cannot take while a "
                "view depends on it. Drop that view first."
            )
        case errors.FeatureNotSupported() if routine == "populate_joinrel_with_paths":
            return Message("A full join needs a key. Choose the columns that must be equal.")
    return None


_DATE_ARITHMETIC = ("date_pli", "timestamp_pl_interval", "timestamptz_pl_interval")
_ROW_SIZE = ("RelationGetBufferForTuple", "raw_heap_insert")
_RETYPING = ("ATExecAlterColumnType", "RememberAllDependentForRebuilding")
_VIEWS = (
    "rewriteTargetView",
    "CheckValidResultRel",
    "error_view_not_updatable",
    "ATSimplePermissions",
    "RangeVarCallbackForLockTable",
)
_TOO_WIDE = Message(
    "A row would be too wide to store. It holds 1,600 columns at most, and only about 400 if they "
    "are filled with text or long decimals. Keep fewer columns, or split the table."
)
