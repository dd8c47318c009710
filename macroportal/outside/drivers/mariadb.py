"""MariaDB and MySQL, through PyMySQL. Values stay the text that the server sent."""

from contextlib import suppress
from typing import Any

import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from macroportal.messages import Problem
from macroportal.outside import failures
from macroportal.outside.drivers.alchemy import AlchemyDriver, Reading
from macroportal.outside.drivers.base import CONNECT_SECONDS
from macroportal.outside.statements import Statement, Syntax, ends_with_order

ALL_ROWS = 2**64 - 1
BINARY_CHARSET = 63
# Codes that PyMySQL has no name for.
NO_PASSWORD_LOGIN, READ_ONLY_TRANSACTION, CONNECTION_KILLED, DEPRECATED = 1698, 1792, 1927, 1681
_LOST = {0, CR.CR_SERVER_LOST, CR.CR_SERVER_GONE_ERROR, ER.SERVER_SHUTDOWN, CONNECTION_KILLED}
_TYPES = {
    FIELD_TYPE.TINY: "integer",
    FIELD_TYPE.SHORT: "integer",
    FIELD_TYPE.INT24: "integer",
    FIELD_TYPE.YEAR: "integer",
    FIELD_TYPE.LONG: "integer",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.NEWDECIMAL: "numeric",
    FIELD_TYPE.FLOAT: "double precision",
    FIELD_TYPE.DOUBLE: "double precision",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.DATETIME: "timestamp",
    # It runs from -838 to 838 hours.
    FIELD_TYPE.TIME: "interval",
    FIELD_TYPE.JSON: "text",
    FIELD_TYPE.NULL: "text",
}
_UNSIGNED_TYPES = {FIELD_TYPE.LONG: "bigint", FIELD_TYPE.LONGLONG: "numeric"}
# The server would send only six digits of a FLOAT. It would send a BIT now as bytes and now as
# digits, under the same type.
_EXACT_CELLS = {
    FIELD_TYPE.FLOAT: "{0} + 0e0 as {0}",
    FIELD_TYPE.BIT: "cast({0} as unsigned) as {0}",
}


class MariaDB(AlchemyDriver):
    errors = (pymysql.Error,)
    quotes = ("`", "`")
    syntax = Syntax(r"(?:\#|--(?![^\x00-\x20]))[^\n]*", "`(?:[^`]|``)*+`", has_escapes=True)
    tables_query = """select table_schema, table_name from information_schema.tables
        where table_schema not in ('information_schema', 'mysql', 'performance_schema', 'sys')
            and instr(lower(table_name), {search}) order by table_schema <> database(), 1, 2"""

    def connect(self) -> int:
        options = self.address.options
        connection = self.open(
            "mysql+pymysql",
            **options,
            # PyMySQL would encode text as Latin-1.
            password=(self.address.password or "").encode(),
            ssl_verify_identity="ssl_ca" in options,
            charset="utf8mb4",
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
        )
        # The limit was for the greeting alone. A query may be silent for as long as it takes.
        connection._read_timeout = None
        connection.decoders = {}
        # In UTC no hour comes twice, so the text of a TIMESTAMP names one moment.
        self.rows(Statement("set time_zone = '+00:00', sql_select_limit = %s", (ALL_ROWS,)))
        self.rows(Statement("set session transaction read only"))
        self.rows(Statement("start transaction read only"))
        return int(connection._sock.fileno())

    def start(self, statement: Statement, most: int | None) -> Any:
        text = statement.text
        with self.connection.cursor() as described:
            # Only a plain SELECT fits inside another: one with INTO OUTFILE does not.
            described.execute(f"select * from (\n{text}\n) q limit 0", statement.parameters)
            self._described = described._result.fields
        if any(field.type_code in _EXACT_CELLS for field in self._described):
            text = self._with_exact_cells(text)
        if most is not None:
            self.rows(Statement("set sql_select_limit = %s", (most,)))
        cursor = self.connection.cursor(SSCursor)
        cursor.execute(text, statement.parameters)
        return cursor

    def _with_exact_cells(self, text: str) -> str:
        cells = ", ".join(
            _EXACT_CELLS.get(field.type_code, "{0}").format(self.quoted(field.name))
            for field in self._described
        )
        # The server ignores the order of an inner query that has no limit.
        limit = f" limit {ALL_ROWS}" if ends_with_order(text, self.syntax) else ""
        return f"select {cells.replace('%', '%%')} from (\n{text}\n{limit}) q"

    def readings(self, cursor: Any) -> list[Reading]:
        # The public description tells neither unsigned from signed, nor bytes from text.
        return [
            _reading(described if described.type_code == FIELD_TYPE.BIT else sent)
            for described, sent in zip(self._described, cursor._result.fields, strict=True)
        ]

    def finish(self, cursor: Any) -> None:
        """Where PostgreSQL would fail, these servers warn, and give a cut text, a zero or NULL."""
        if cursor.warning_count:
            for level, code, said in self.connection.show_warnings():
                if level != "Note" and int(code) not in (ER.WARN_DEPRECATED_SYNTAX, DEPRECATED):
                    raise failures.refused_query(self.name, said)

    def abandon(self, cursor: Any) -> None:
        # PyMySQL would otherwise read the remaining rows when the cursor is collected.
        cursor._result.unbuffered_active = False
        super().abandon(cursor)

    def interrupt(self) -> None:
        """The server notices a closed socket only when it has a row to send."""
        super().interrupt()
        with suppress(Problem, pymysql.Error):
            other = MariaDB(self.name, self.address, self.time_zone)
            try:
                other.connection.kill(self.connection.thread_id())
            finally:
                other.close()

    def unopened(self, error: Exception) -> Problem:
        code, said = error.args[0], error.args[-1]
        if code in (ER.ACCESS_DENIED_ERROR, NO_PASSWORD_LOGIN):
            return failures.wrong_password(self.name, said)
        # The server's own codes are below the library's.
        is_answer = isinstance(code, int) and ER.ERROR_FIRST <= code < CR.CR_ERROR_FIRST
        return (failures.closed_database if is_answer else failures.unreachable)(self.name, said)

    def problem(self, error: Exception) -> Problem:
        code = error.args[0]
        if code in _LOST:
            return failures.lost(self.name)
        if code == READ_ONLY_TRANSACTION:
            return failures.not_a_read()
        return failures.refused_query(self.name, error.args[-1])


def _reading(field: Any) -> Reading:
    code = field.type_code
    if code == FIELD_TYPE.TIMESTAMP:
        return "timestamptz", "{}+00".format
    if code == FIELD_TYPE.BIT:
        return "boolean" if field.length == 1 else "numeric", None
    if field.flags & FLAG.UNSIGNED and code in _UNSIGNED_TYPES:
        return _UNSIGNED_TYPES[code], None
    return _TYPES.get(code, "bytea" if field.charsetnr == BINARY_CHARSET else "text"), None
