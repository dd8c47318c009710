"""What SQL depends on that takes no lock: the clock, chance, the catalog and functions.

Only its words can tell, so these answers err on the side of doing work again.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger.functions import Function
from macroportal.warehouse.sql.scripts import words_in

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
_NAME = r"""(?:public\.)?("(?:[^"]|""){1,63}"|\w{1,63}\b)"""
_TYPE = re.compile(
    rf"(?:::|\bsetof\b)\s*{_NAME}|\bas\s+{_NAME}[\[\]\s]*\)|(?<!\w){_NAME}(?:\.\w+%|%row)type\b",
    re.IGNORECASE,
)
_NOT_ONLY_INSERTS = {"update", "delete", "merge", "truncate", "conflict", "execute"}
_CASCADES_BEYOND_TABLES = {"function", "aggregate", "type", "domain"}


@dataclass(frozen=True)
class Traits:
    words: frozenset[str]
    functions: frozenset[Item]
    # Whether it may give another result on the same tables.
    is_volatile: bool
    # Whether it may depend on tables that its locks do not show.
    reads_unseen: bool
    # The names that it uses as types. One may be a table's, as in `null::sales`.
    types: frozenset[str]

    @property
    def only_inserts(self) -> bool:
        return not self.words & _NOT_ONLY_INSERTS

    @property
    def may_drop_unseen(self) -> bool:
        """A block's DROP IF EXISTS leaves no lock and no name where it finds nothing. Nor does a
        CASCADE, and only what depends on a table is looked for later."""
        words = self.words
        in_block = {"drop", "exists"} <= words and words & {"begin", "execute"}
        return bool(in_block or ("cascade" in words and words & _CASCADES_BEYOND_TABLES))

    def names(self, item: Item) -> bool:
        return words_in(item.name) <= self.words


def traits(
    texts: Iterable[str], known: Mapping[Item, Function], used: Collection[Item] = ()
) -> Traits:
    """Of some SQL, with the functions that it, or the tables that it `used`, may call."""
    found = list(map(_traits, texts))
    called: set[Item] = set()
    while True:
        words = frozenset[str]().union(*(one.words for one in found))
        more = [
            item
            for item, function in known.items()
            if item not in called
            and (
                function.comes_with(used) or "execute" in words or _traits(item.name).words <= words
            )
        ]
        if not more:
            unseen = any(one.reads_unseen for one in found)
            is_volatile = any(one.is_volatile for one in found)
            types = frozenset[str]().union(*(one.types for one in found))
            return Traits(words, frozenset(called), is_volatile, unseen, types)
        called.update(more)
        found += (_traits(known[item].source) for item in more)


@lru_cache(maxsize=1024)
def _traits(text: str) -> Traits:
    types = frozenset(_unquoted("".join(groups)) for groups in _TYPE.findall(text))
    text = re.sub(r"\s+", " ", text.lower())
    words = frozenset(words_in(text))
    asks_catalog = bool(_CATALOG.search(text))
    is_volatile = asks_catalog or bool(_VOLATILE.search(text))
    reads_unseen = asks_catalog or bool(_CATCHES.search(text))
    return Traits(words, frozenset(), is_volatile, reads_unseen, types)


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()
