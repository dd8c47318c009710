"""PostgreSQL's errors, said in the analyst's terms."""

import logging
import re

import psycopg
from psycopg import errors

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.common_errors import in_our_words
from macroportal.warehouse.sql.templates import dimension_as_value

logger = logging.getLogger(__name__)

_QUOTED = Message("The database refused the SQL. In its own words: “%(reason)s”")
_DATE = "(date|timestamp with(out)? time zone)"
_DATE_AND_TEXT = re.compile(
    rf"operator does not exist: ({_DATE} [<>=]+ text|text [<>=]+ {_DATE})"
    rf"|column .* is of type {_DATE} but expression is of type text"
)


class Collision(Problem):
    """Two transactions got in each other's way. This one left nothing behind, and may run again."""


class Disconnected(Problem):
    """The connection broke, so only the ledger knows whether its last transaction committed."""


def explain(error: psycopg.Error) -> Problem:
    said = error.diag.message_primary or str(error).strip()
    state = error.sqlstate or ""
    in_catalog = (error.diag.constraint_name or "").startswith("pg_")
    if isinstance(error, errors.DeadlockDetected) or (state == "23505" and in_catalog):
        return Collision("Another run kept changing the same tables. Run this one again.")
    if isinstance(error, psycopg.OperationalError) and state[:3] in ("", "080", "57P"):
        return Disconnected(
            "The connection to the database was lost. Retry once the database is back."
        )
    if found := re.fullmatch(
        r'(?:relation|table) "(?:(?:public|macro\w+)\.)?(.*)" does not exist', said
    ):
        return missing_table(found[1])
    if isinstance(error, errors.UndefinedTable) and re.search(r'FROM.* "macro(run|portal)_', said):
        return dimension_as_value("name")
    if found := re.fullmatch(r'column "?(.*?)"? does not exist', said):
        return Problem(
            "The column “%(name)s” does not exist. In SQL, a name with capitals, spaces or "
            "accents needs double quotes.",
            name=found[1],
        )
    if isinstance(error, errors.LockNotAvailable):
        return Problem("Other work is using a table that this needs. Try again when it has ended.")
    if _DATE_AND_TEXT.fullmatch(said):
        return Problem(
            "The SQL takes text for a date. If the text is a variable, give it the type date, or "
            "write its value as in 2026-01-31. If it is a column, read it with to_date()."
        )
    if isinstance(error, errors.DivisionByZero):
        return Problem("The SQL met a division by zero. nullif(x, 0) gives NULL instead.")
    if found := re.fullmatch(r"(?:permission denied for|must be owner of) table (.+@.+)", said):
        return read_only_snapshot(found[1])
    if isinstance(error, errors.InsufficientPrivilege):
        return Problem(
            "This is not allowed (%(reason)s). A workflow's SQL reaches its project's tables "
            "only, and a macro's SQL only its ports and the tables that it makes.",
            reason=_denial(said),
        )
    if "transaction commands" in said or isinstance(error, errors.InvalidTransactionTermination):
        return Problem("Remove BEGIN, COMMIT and ROLLBACK: a step is already all or nothing.")
    if message := in_our_words(error):
        return Problem.of(message)
    details = [said, error.diag.message_detail, error.diag.message_hint]
    reason = " ".join(f"{part.rstrip('.')}." for part in details if part)
    return Problem.of(Message(_QUOTED.template, reason=reason[:2000]))


def _denial(said: str) -> Message:
    if found := re.fullmatch(r'(?:permission denied for|must be owner of) .*? "?(.*?)"?', said):
        return Message("no right to “%(name)s”", name=found[1])
    return Message("in the database’s own words, “%(reason)s”", reason=said)


def without_database_words(problem: Problem) -> Message:
    """For someone who wrote no SQL, and so can do nothing with what PostgreSQL says of it."""
    error = problem.__cause__
    if problem.message.template != _QUOTED.template or not isinstance(error, psycopg.Error):
        return problem.message
    logger.error("The database refused a step that has no SQL", exc_info=error)
    return Message(
        "The database could not do this (code %(code)s). An administrator will find the reason "
        "in the log.",
        code=error.sqlstate or "",
    )


def missing_table(name: str) -> Problem:
    return Problem(
        "The table “%(name)s” does not exist. Check its spelling and its capitals; inside a "
        "macro, a table must come from a port or from an earlier step.",
        name=name,
    )


def read_only_snapshot(name: str) -> Problem:
    return Problem(
        "“%(name)s” is a snapshot, which can only be read. Write to another table.", name=name
    )
