from typing import Any

from django import template

from runs.services.macro_tests import result_of
from workflows.models import Workflow

register = template.Library()


@register.inclusion_tag("runs/tests_link.html")
def tests_link(macro: Workflow) -> dict[str, Any]:
    return {"workflow": macro, "verdict": result_of(macro).verdict}
