"""What a macro's steps may do with its tables, going by their text.

An answer that is too cautious makes a call slower, never wrong.
"""

from macroportal.warehouse.sql.names import SYSTEM_COLUMNS
from macroportal.warehouse.sql.scripts import only_writes_rows
from workflows.definition.document import Document
from workflows.definition.fields import Script
from workflows.definition.step import Step

# Words in SQL with which a view or a WITH query would not serve as a table does.
NEED_A_TABLE = {"insert", "update", "delete", "merge", "share", "tablesample", *SYSTEM_COLUMNS}
_IN_THE_CATALOG = {"regclass", "to_regclass", "information_schema"}


def names_in(step: Step) -> set[str]:
    return step.reads | step.writes | names_in_sql(step)


def names_in_sql(step: Step) -> set[str]:
    return set[str]().union(*(text.template.identifiers for text in step.sql_texts))


def names_its_tables(step: Step) -> bool:
    """Whether it can use no table that is not among its `names_in`, which may hold variables."""
    if any(text.template.has_escaped_name for text in step.sql_texts):
        return False
    scripts = (text for text in step.sql_texts if isinstance(text, Script))
    return all(map(only_writes_rows, scripts)) and not any(
        name in _IN_THE_CATALOG or name.startswith("pg_") or "_to_xml" in name
        for name in names_in_sql(step)
    )


def may_modify(macro: Document, port: str) -> bool:
    """Whether a step might need the input to be a real table."""
    return any(
        not names_its_tables(step) or any(name == port or "{" in name for name in _real(step))
        for step in macro.steps
        if not step.disabled
    )


def _real(step: Step) -> set[str]:
    """The names that it may need to be those of real tables."""
    return step.writes if names_in_sql(step).isdisjoint(NEED_A_TABLE) else names_in(step)
