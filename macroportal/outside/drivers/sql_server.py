"""SQL Server, through python-tds."""

from typing import Any

import pytds
from pytds import tds_base as tds

from macroportal.messages import Problem
from macroportal.outside import failures
from macroportal.outside.drivers.alchemy import AlchemyDriver, Reading
from macroportal.outside.drivers.base import CONNECT_SECONDS
from macroportal.outside.statements import Statement, Syntax

DEFAULT_PORT = 1433
CANNOT_OPEN_DATABASE = "Cannot open database"
LOGIN_FAILURES = (18452, 18456, 18486, 18487, 18488)
# SQL Server has no read-only transaction, and needs no semicolon between statements.
_WRITING_WORDS = """alter backup begin checkpoint commit create dbcc declare delete deny drop exec
    execute grant insert into kill merge opendatasource openquery openrowset reconfigure restore
    revert revoke rollback save set setuser shutdown trigger truncate update updatetext use
    writetext"""
_CODES = {
    "boolean": (tds.SYBBIT, tds.SYBBITN),
    "integer": (tds.SYBINT1, tds.SYBINT2, tds.SYBINT4),
    "bigint": (tds.SYBINT8,),
    "numeric(19, 4)": (tds.SYBMONEY, tds.SYBMONEY4),
    "double precision": (tds.SYBREAL, tds.SYBFLT8),
    "date": (tds.SYBMSDATE,),
    "time": (tds.SYBMSTIME,),
    "timestamp": (tds.SYBDATETIME, tds.SYBDATETIME4, tds.SYBMSDATETIME2),
    "timestamptz": (tds.SYBMSDATETIMEOFFSET,),
    "uuid": (tds.SYBUNIQUE,),
    "bytea": (tds.XSYBBINARY, tds.XSYBVARBINARY, tds.SYBIMAGE, tds.SYBMSUDT),
}
_TYPES = {code: kind for kind, codes in _CODES.items() for code in codes}


class SqlServer(AlchemyDriver):
    errors = (pytds.Error, OSError)
    quotes = ("[", "]")
    syntax = Syntax(r"--[^\r\n]*", r"\[(?:[^\]]|\]\])*+\]", False, tuple(_WRITING_WORDS.split()))
    tables_query = """select TABLE_SCHEMA, TABLE_NAME from INFORMATION_SCHEMA.TABLES
        where {search} = '' or charindex({search}, lower(TABLE_NAME)) > 0 order by 1, 2"""
    # Under a case-sensitive collation, these names are known only in capitals.
    columns_query = """select COLUMN_NAME, DATA_TYPE from INFORMATION_SCHEMA.COLUMNS
        where TABLE_SCHEMA = {schema} and TABLE_NAME = {table} order by ORDINAL_POSITION"""
    version_query = "select @@version"

    def connect(self) -> int:
        """It opens a transaction, which is never committed."""
        connection = self.open(
            "mssql+pytds",
            **self.address.options,
            password=self.address.password,
            port=self.address.port or DEFAULT_PORT,
            appname="macroportal",
            autocommit=False,
            login_timeout=CONNECT_SECONDS,
            timeout=CONNECT_SECONDS,
            disable_connect_retry=True,
        )
        # The limit was for the greeting alone. A query may be silent for as long as it takes.
        connection._tds_socket.sock.settimeout(None)
        return int(connection._tds_socket.sock.fileno())

    def start(self, statement: Statement, most: int | None) -> Any:
        if most is not None:
            # Zero would mean no limit.
            self.rows(Statement(f"set rowcount {max(most, 1)}"))
        cursor = self.connection.cursor()
        cursor.execute(*statement)
        if not cursor.description:
            raise failures.not_a_read()
        return cursor

    def readings(self, cursor: Any) -> list[Reading]:
        return [
            (f"numeric({precision:d}, {scale:d})", None)
            if code in (tds.SYBDECIMAL, tds.SYBNUMERIC)
            else (_TYPES.get(code, "text"), None)
            for _, code, _, _, precision, scale, _ in cursor.description
        ]

    def finish(self, cursor: Any) -> None:
        while cursor.nextset():
            if cursor.description:
                raise failures.not_a_read()

    def unopened(self, error: Exception) -> Problem:
        # A database that cannot be opened is also told as a failed login.
        if CANNOT_OPEN_DATABASE in str(error):
            return failures.closed_database(self.name, error)
        is_refused = getattr(error, "msg_no", 0) in LOGIN_FAILURES
        return (failures.wrong_password if is_refused else failures.unreachable)(self.name, error)

    def problem(self, error: Exception) -> Problem:
        if isinstance(error, OSError | pytds.ClosedConnectionError):
            return failures.lost(self.name)
        return failures.refused_query(self.name, error)
