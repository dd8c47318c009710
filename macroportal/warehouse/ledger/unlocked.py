"""What SQL depends on that takes no lock: the clock, chance, the catalog and functions.

Only its words can tell, so these answers err on the side of doing work again.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.versions import content_of
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

_VOLATILE = re.compile(
    r"""\b(current_(date|time|timestamp)|localtime(stamp)?|tablesample|ctid|xmin|tableoid)\b
    |\b(now|age|\w+_timestamp(?<!to_timestamp)(?<!make_timestamp)|timeofday|random\w*|\w*uuid\w*
        |array_(shuffle|sample)|(next|curr|last|set)val|current_setting|txid_\w+|lo_\w+)"?\s*\(
    |'\s*(now|today|tomorrow|yesterday)\b""",
    re.VERBOSE,
)
_CATALOG = re.compile(
    r"\b(to_regclass|regclass|information_schema|pg_(?!sleep|typeof|catalog|(try_)?advisory)\w+)\b"
)
# A block that fails gives up its locks.
_CATCHES = re.compile(r"(?<!raise )\bexception\b")
_NOT_ONLY_INSERTS = {"update", "delete", "merge", "truncate", "conflict", "execute"}


class Function(NamedTuple):
    content: int
    source: str
    # Whether a trigger, an operator, a default or the like calls it, so that no SQL names it.
    is_attached: bool
    # Changes with every write, even one that leaves it the same.
    written: str


def functions(session: Session) -> dict[Item, Function]:
    """The project's own, with those of one name taken together."""
    rows = session.execute(
        sql.SQL(
            """select proname::text, concat_ws(' ', pg_get_function_arguments(oid),
                    pg_get_function_result(oid), proisstrict, proconfig, prosrc,
                    pg_get_function_sqlbody(oid)),
                exists (select from pg_depend where refclassid = p.tableoid and refobjid = p.oid
                    and classid <> 'pg_rewrite'::regclass), xmin::text
            from pg_proc p where oid >= 16384 and pronamespace = {}::regnamespace order by 1, 2"""
        ).format(PROJECT_SCHEMA)
    )
    found: dict[Item, Function] = {}
    for name, source, is_attached, written in rows:
        other = found.get(Item.function(name), Function(0, "", False, ""))
        source = f"{other.source} {source}"
        found[Item.function(name)] = Function(
            content_of(hashlib.sha256(source.encode()).digest()),
            source,
            is_attached or other.is_attached,
            f"{other.written} {written}",
        )
    return found


@dataclass(frozen=True)
class Traits:
    words: frozenset[str]
    functions: frozenset[Item]
    # Whether it may give another result on the same tables.
    is_volatile: bool
    # Whether it may depend on tables that its locks do not show.
    reads_unseen: bool

    @property
    def only_inserts(self) -> bool:
        return not self.words & _NOT_ONLY_INSERTS


def traits(texts: Iterable[str], known: Mapping[Item, Function]) -> Traits:
    """Of some SQL, with the functions that it may call."""
    found = list(map(_traits, texts))
    called: set[Item] = set()
    while True:
        words = frozenset[str]().union(*(one.words for one in found))
        more = [
            item
            for item, function in known.items()
            if item not in called
            and (function.is_attached or "execute" in words or _traits(item.name).words <= words)
        ]
        if not more:
            unseen = any(one.reads_unseen for one in found)
            is_volatile = any(one.is_volatile for one in found)
            return Traits(words, frozenset(called), is_volatile, unseen)
        called.update(more)
        found += (_traits(known[item].source) for item in more)


def makes_anew(script: str, name: str) -> bool:
    """Whether a script that makes this table or view takes no notice of one that is there."""
    before = r"drop\s+[\w\s]+?\s+if\s+exists[^;]*?|or\s+replace\s+view\s+\S*?"
    return bool(re.search(rf"(?:{before})(?<!\w){re.escape(name)}(?!\w)", script, re.IGNORECASE))


@lru_cache(maxsize=1024)
def _traits(text: str) -> Traits:
    text = re.sub(r"\s+", " ", text.lower())
    words = frozenset(re.findall(r"\w+", text))
    asks_catalog = bool(_CATALOG.search(text))
    is_volatile = asks_catalog or bool(_VOLATILE.search(text))
    return Traits(words, frozenset(), is_volatile, asks_catalog or bool(_CATCHES.search(text)))
