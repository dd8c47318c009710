from django import forms
from django.utils.translation import gettext_lazy as _

from macroportal.projects.forms import NameForm
from workflows.definition.document import WorkflowType
from workflows.definition.fields import Text


class LinesField(forms.CharField):
    """A text area, whose line ends a browser sends as CRLF."""

    def to_python(self, value: str | None) -> str | None:
        return super().to_python(value and value.replace("\r\n", "\n"))


class DescribeForm(NameForm):
    description = LinesField(
        label=_("Description"),
        required=False,
        max_length=Text.max_length,
        widget=forms.Textarea({"rows": 3}),
    )


class NewWorkflowForm(DescribeForm):
    type = forms.ChoiceField(
        label=_("Workflow Type"),
        widget=forms.RadioSelect,
        initial=WorkflowType.STANDARD.value,
        choices=[
            (WorkflowType.STANDARD.value, _("Standard: steps run in list order")),
            (WorkflowType.ADVANCED.value, _("Advanced: steps run as a graph")),
            (WorkflowType.MACRO.value, _("Macro: has ports, and is called by other workflows")),
        ],
    )
    field_order = ["name", "type", "description"]
