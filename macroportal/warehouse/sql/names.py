"""Names of schemas, tables and columns."""

import hashlib
import secrets

from macroportal.messages import Problem

PROJECT_SCHEMA = "public"
# Closed to users' SQL: the role wrappers, the ledger and the dimensions.
PRIVATE_SCHEMA = "macroportal"
# What a step makes for its own use and drops before it commits.
SPARE_SCHEMA = "macroportal_spare"
# Tables that a retry, or a run of what changed, may need. Each name starts with a lineage.
KEPT_SCHEMA = "macroportal_kept"
MAX_NAME_BYTES = 63
SYSTEM_COLUMNS = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})


def checked_name(name: str) -> str:
    """Refuse a name that PostgreSQL would cut in silence, or could not store."""
    if not name.strip():
        raise Problem("A table or a column needs a name, and this one is empty.")
    check_text(name)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise Problem(
            "The name “%(name)s” is too long: it takes %(size)s bytes and the limit is 63 bytes. "
            "Shorten it.",
            name=name[:200],
            size=len(name.encode()),
        )
    return name


def check_text(text: str) -> None:
    if "\0" in text or (not text.isascii() and any("\ud800" <= c <= "\udfff" for c in text)):
        raise Problem("The text holds a character that cannot be stored, such as NUL. Remove it.")


def spare_name() -> str:
    """A name for a table that no user will see."""
    return f"spare_{secrets.token_hex(12)}"


def digest(text: str, length: int = 32) -> str:
    """Stands for a text of any length inside a name or a key."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]
