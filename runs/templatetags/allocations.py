"""The grid's links from allocated amounts, since its view knows nothing of runs."""

from itertools import pairwise

from django import template
from django.urls import reverse

from macroportal.projects.models import Project
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection.sessions import Session
from runs.services.allocations import made_by_allocation

register = template.Library()


@register.simple_tag
def allocation_address(project: Project, session: Session, table: Table) -> str:
    """Empty unless the table is an allocation. It lacks the grid's filters, order and row."""
    # Most tables have nothing like a share beside a part, and cost no query.
    if not any(a.type == b.type == "numeric" for a, b in pairwise(table.columns)):
        return ""
    made = made_by_allocation(project, session, table)
    address = reverse("table_allocation", args=[project.slug, table.name])
    return f"{address}?version={made.version}" if made else ""
