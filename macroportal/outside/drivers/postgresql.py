"""PostgreSQL, whose rows pass from one binary COPY to the other without being read."""

import re
import selectors
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import psycopg
from psycopg import Copy, errors, sql
from psycopg.pq import ExecStatus

from macroportal.messages import Problem
from macroportal.outside import failures
from macroportal.outside.drivers.base import (
    CONNECT_SECONDS,
    Driver,
    Result,
    ResultColumn,
    check_names,
)
from macroportal.outside.statements import Statement
from macroportal.warehouse.sql import templates
from macroportal.warehouse.sql.placeholders import Variables
from macroportal.warehouse.sql.values import Value

BLOCK_BYTES = 256 * 1024
# The types that mean the same on every server, as psycopg names them. So do their arrays.
_KEPT = re.compile(
    r"(bool|int[248]|numeric|float[48]|text|varchar|bpchar|date|time(stamp)?(tz)?|interval|uuid"
    r"|jsonb?|bytea|inet|cidr|(int[48]|num|date|ts|tstz)range)(\(.*\))?(?P<array>\[\])?"
)
_BEGIN = """begin isolation level read committed, read only;
    set local standard_conforming_strings = on; set local datestyle = 'ISO, YMD';
    set local extra_float_digits = 3; set local time zone {}"""


class PostgreSQL(Driver):
    errors = (psycopg.Error,)
    quotes = ('"', '"')
    # information_schema leaves out materialized views.
    tables_query = """select nspname, relname
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition
            and nspname !~ '^(pg_|information_schema$)' and has_schema_privilege(n.oid, 'usage')
            and has_any_column_privilege(c.oid, 'select') and strpos(lower(relname), {search}) > 0
        order by 1, 2"""
    columns_query = """select attname, format_type(atttypid, atttypmod) from pg_attribute
        join pg_class c on c.oid = attrelid join pg_namespace n on n.oid = relnamespace
        where nspname = {schema} and relname = {table} and attnum > 0 and not attisdropped
            and has_column_privilege(attrelid, attnum, 'select') order by attnum"""

    def connect(self) -> int:
        address = self.address
        given = {"host": address.host, "port": address.port, "user": address.user}
        given |= {"dbname": address.database, "password": address.password, **address.options}
        settings: dict[str, Any] = {key: value for key, value in given.items() if value}
        try:
            self._connection = psycopg.connect(
                **settings,
                autocommit=True,
                prepare_threshold=None,
                application_name="macroportal",
                client_encoding="UTF8",
                connect_timeout=CONNECT_SECONDS,
                keepalives_idle=60,
                keepalives_interval=10,
            )
            self._connection.execute(sql.SQL(_BEGIN).format(self.time_zone))
        except (psycopg.Error, UnicodeError) as error:
            raise _unopened(self.name, error) from None
        return self._connection.fileno()

    def statement(self, query: str, variables: Variables) -> Statement:
        """COPY takes no parameters, so a value goes as the typed literal that a SQL step sends."""
        template = templates.fragment(query)
        text = template.render(variables, _no_relation).as_string()
        words = (template.at(place).text.lower() for place in range(len(template.code)))
        if next(word for word in words if word != "(") not in ("select", "with", "values", "table"):
            raise failures.not_a_read()
        return Statement(text.replace("%", "%%"))

    @contextmanager
    def result(self, statement: Statement, most: int | None) -> Iterator[Result]:
        # Declaring a cursor gives the columns, and runs nothing.
        with self.explained(), self._connection.cursor("described") as cursor:
            found = cursor.execute(sql.SQL(str(statement))).description or []
        check_names([column.name for column in found])
        columns = [ResultColumn(column.name, _type_of(column)) for column in found]
        cells = (sql.Identifier(name) + sql.SQL(f"::{kind}") for name, kind in columns)
        copy = sql.SQL("copy (select {} from (\n{}\n) q limit {}) to stdout (format binary)")
        filled = copy.format(sql.SQL(", ").join(cells), sql.SQL(str(statement)), most)
        yield Result(columns, partial(self._send, filled), "binary")

    def _send(self, statement: sql.Composed, copy: Copy) -> None:
        for block in self._blocks(statement):
            copy.write(block)

    def _blocks(self, statement: sql.Composed) -> Iterator[bytearray]:
        """Through libpq, since psycopg's own `Copy` takes several times as long for each row."""
        libpq, block = self._connection.pgconn, bytearray()
        with self.explained(), selectors.DefaultSelector() as selector:
            selector.register(libpq.socket, selectors.EVENT_READ)
            answer = libpq.exec_(statement.as_bytes(self._connection))
            if answer.status != ExecStatus.COPY_OUT:
                raise errors.error_from_result(answer)
            next_row = libpq.get_copy_data
            while True:
                size, row = next_row(1)
                if size > 0:
                    block += row
                    continue
                if size < 0 or len(block) >= BLOCK_BYTES:
                    yield block
                    block = bytearray()
                if size < 0:
                    break
                selector.select()
                libpq.consume_input()
            ending = libpq.get_result()
            assert ending
            if ending.status != ExecStatus.COMMAND_OK:
                raise errors.error_from_result(ending)

    def rows(self, statement: Statement) -> Sequence[Sequence[Any]]:
        with self.explained():
            return self._connection.execute(sql.SQL(str(statement))).fetchall()

    def problem(self, error: Exception) -> Problem:
        assert isinstance(error, psycopg.Error)
        if (error.sqlstate or "08")[:2] == "08" or str(error.sqlstate).startswith("57P"):
            return failures.lost(self.name)
        said = error.diag.message_primary or ""
        if isinstance(error, errors.ReadOnlySqlTransaction) or "data-modifying" in said:
            return failures.not_a_read()
        details = said, error.diag.message_detail, error.diag.message_hint
        reason = " ".join(f"{part.rstrip('.')}." for part in details if part)
        return failures.refused_query(self.name, reason)

    def interrupt(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=2)
        super().interrupt()

    def close(self) -> None:
        self._connection.close()
        super().close()


def _type_of(column: psycopg.Column) -> str:
    """A domain comes as the type under it. An enum, or any other type, is read as text."""
    shown = column.type_display
    if shown.startswith("money"):
        return shown.replace("money", "numeric")
    if not (kept := _KEPT.fullmatch(shown)):
        return "text"
    return shown if kept[1] in ("numeric", "varchar", "bpchar") else kept[1] + (kept["array"] or "")


def _no_relation(dimension: Value) -> NoReturn:
    raise failures.bare_dimension()


def _unopened(name: str, error: Exception) -> Problem:
    """libpq gives no code for a failure to connect, only what it and the server said."""
    said, attempt = str(error), getattr(error, "pgconn", None)
    is_refused = re.search(r'authentication failed|role ".*" (does not|is not permitted)', said)
    if is_refused or (attempt and attempt.needs_password):
        return failures.wrong_password(name, said)
    return (failures.closed_database if "FATAL" in said else failures.unreachable)(name, said)
