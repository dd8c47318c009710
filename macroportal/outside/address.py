"""Where an outside database is. Its password is kept apart from all that may be shown."""

from dataclasses import dataclass, field
from enum import Enum
from urllib.parse import quote, unquote, urlencode, urlsplit

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import check_text


class Product(Enum):
    POSTGRESQL = "PostgreSQL"
    MARIADB = "MariaDB / MySQL"
    SQL_SERVER = "SQL Server"


SCHEMES = {
    "postgresql": Product.POSTGRESQL,
    "postgres": Product.POSTGRESQL,
    "mariadb": Product.MARIADB,
    "mysql": Product.MARIADB,
    "mssql": Product.SQL_SERVER,
}
# What may follow the `?`, besides `password`. None holds a secret or changes what a query gives.
OPTIONS = {
    Product.POSTGRESQL: (
        *("host", "port", "user", "sslmode", "sslrootcert", "sslcert", "sslkey"),
        *("channel_binding", "target_session_attrs"),
    ),
    Product.MARIADB: ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key"),
    Product.SQL_SERVER: ("cafile",),
}


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str
    host: str
    port: int | None
    database: str
    options: dict[str, str]
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """No error quotes the URL, since any part of a mistyped one may be the password."""
        try:
            check_text(unquote(url, errors="strict"))
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise _mistyped() from None
        # SQLAlchemy's URLs name a driver after a plus sign. Ours is the one that is used.
        scheme = parts.scheme.partition("+")[0]
        if scheme not in SCHEMES or "#" in url or "@" in parts.path + parts.query:
            raise _mistyped()
        pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
        options = {unquote(key): unquote(value) for key, _, value in pairs}
        password = options.pop("password", parts.password and unquote(parts.password))
        if options.keys() - (allowed := OPTIONS[SCHEMES[scheme]]):
            raise Problem("After the ?, only these can be set: %(keys)s.", keys=", ".join(allowed))
        host, database = unquote(parts.hostname or ""), unquote(parts.path[1:])
        if not (database and (host or options.get("host") or options.get("unix_socket"))):
            raise _mistyped()
        return cls(scheme, unquote(parts.username or ""), host, port, database, options, password)

    @property
    def product(self) -> Product:
        return SCHEMES[self.scheme]

    @property
    def url(self) -> str:
        """Without the password."""
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        host = quote(self.host, safe=":")
        host = f"[{host}]" if ":" in host else host
        port = f":{self.port}" if self.port else ""
        options = f"?{urlencode(self.options, safe='/', quote_via=quote)}" if self.options else ""
        return f"{self.scheme}://{user}{host}{port}/{quote(self.database, safe='')}{options}"


def _mistyped() -> Problem:
    return Problem(
        "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, or start it with mariadb://, "
        "mysql:// or mssql://. In a password, signs such as / ? and # must be URL-encoded."
    )
