"""Out-of-date marks, for the pages of tables and workflows, whose views know nothing of runs.

A table's page is made inside its session, so no run can replace the rows before they are marked.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from django import template
from django.utils.html import format_html
from django.utils.translation import gettext as _

from macroportal.messages import Message, Problem
from macroportal.projects.models import Project
from macroportal.warehouse.browsing.grid import Count
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.tables.catalog import TableEntry
from macroportal.web.errors import translated
from runs.services.marks import results
from runs.services.marks.old_runs import Since
from workflows.models import Workflow

register = template.Library()


@register.simple_tag
def with_marks(
    project: Project, session: Session, rows: list[tuple[TableEntry, Count | None]]
) -> list[tuple[TableEntry, Count | None, str]]:
    marks = results.of_tables(project, session, (table.name for table, _count in rows))
    return [(table, count, _table_mark(marks.get(table.name))) for table, count in rows]


def _table_mark(reasons: list[Message] | None) -> str:
    if not reasons:
        return ""
    return format_html(
        ' <span class="ms-2">{}</span> <span class="text-secondary small">{}{}</span>',
        *(out_of_date(reasons), translated(reasons[0]), " …" if reasons[1:] else ""),
    )


@register.simple_tag
def table_reasons(project: Project, session: Session, name: str) -> list[Message]:
    return results.of_tables(project, session, [name]).get(name, [])


@register.simple_tag
def step_marks(workflow: Workflow) -> dict[str, list[Message]]:
    # A workflow can be edited even while its project's database is out of reach.
    with suppress(Problem):
        return results.of_steps(workflow)
    return {}


@register.simple_tag
def step_mark(marks: Mapping[str, list[Message]], name: str, key: str, css: str = "") -> str:
    """It is there even when it is empty, for the editor to replace while it follows a run."""
    return _step_mark(key, css, marks[name]) if name in marks else _no_mark(key, css)


@lru_cache(maxsize=2048)
def _no_mark(key: str, css: str) -> str:
    return _step_mark(key, css, [])


def _step_mark(key: str, css: str, reasons: list[Message]) -> str:
    return format_html(
        '<span id="mark-{}" class="{}" data-result="mark {}">{}</span>',
        *(key, css, len(reasons), out_of_date(reasons)),
    )


@register.filter
def reasons_of(marks: Mapping[str, list[Message]] | None, name: str) -> list[Message]:
    return (marks or {}).get(name, [])


@register.filter
def sentences(reasons: Iterable[Message]) -> str:
    return " ".join(map(translated, reasons))


@register.filter
def out_of_date(reasons: list[Message]) -> str:
    return _tag(_("Out of date"), sentences(reasons)) if reasons else ""


@register.filter
def changed_to(new_content: int | None) -> str:
    if new_content is None:
        return ""
    if new_content == ABSENT:
        return _tag(_("Deleted since"), _("It no longer exists."))
    return _tag(_("Changed since"), _("The link leads to what it holds now."))


@register.simple_tag
def since_run(since: Since, kind: str, name: str) -> str:
    return changed_to(since.new_content(Item(f"{kind}:{name}")))


def _tag(label: str, explanation: str) -> str:
    return format_html('<span class="tag text-warning" title="{}">{}</span>', explanation, label)
