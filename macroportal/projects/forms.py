import re
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from macroportal.projects.models import Role
from macroportal.projects.services.documents import MAX_DOCUMENT_MB
from macroportal.warehouse.sql.values import DIMENSION, UNTYPED, ScalarType, Value
from macroportal.web.errors import at_field, problems_on
from macroportal.web.notation import shown_value, typed_value

SCALAR_TYPES = {kind.value: _(kind.label) for kind in ScalarType}
VALUE_TYPES = {**SCALAR_TYPES, DIMENSION: _("dimension"), UNTYPED: _("no type")}


class NameForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)


class DeleteProjectForm(forms.Form):
    name = forms.CharField(label=_("Type the project’s name to confirm"))


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        label=_("Role"),
        widget=forms.RadioSelect,
        initial=Role.VIEWER,
        choices=[
            (Role.VIEWER.value, _("Viewer: reads and downloads")),
            (Role.EDITOR.value, _("Editor: also writes and runs workflows")),
            (Role.OWNER.value, _("Owner: also manages members")),
        ],
    )


class MemberForm(RoleForm):
    username = forms.CharField(label=_("Username"), max_length=150)
    field_order = ["username", "role"]


class ValueForm(forms.Form):
    """Opens with `initial={"typed": value}`, and gives the value back under the same key."""

    type = forms.ChoiceField(label=_("Type"), choices=list(VALUE_TYPES.items()))
    value = forms.CharField(
        label=_("Value"),
        required=False,
        strip=False,
        max_length=10_000,
        help_text=_(
            "Such as North, 12, 12.5, true, 2026-01-31 or Geography:Europe. Left empty, a string "
            "is empty text and any other type is NULL."
        ),
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        before: Value | None = self.initial.get("typed")
        if before:
            shown = {"type": before.type_name or UNTYPED, "value": shown_value(before)}
            self.initial = {**self.initial, **shown}
            # A single line would drop the line breaks.
            if "\n" in _lines(before.label):
                self.fields["value"].widget = forms.Textarea({"rows": 3})

    def clean(self) -> dict[str, Any]:
        answer = self.cleaned_data
        if "type" in answer and "value" in answer:
            kind, text = answer["type"], _lines(answer["value"])
            # An empty field does not tell NULL from empty text.
            untouched = (kind, text) == (
                self.initial.get("type"),
                _lines(self.initial.get("value", "")),
            )
            with problems_on(self), at_field("value"):
                answer["typed"] = self.initial["typed"] if untouched else typed_value(kind, text)
        return answer


def _lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


class VariableForm(ValueForm):
    name = forms.CharField(
        label=_("Name"), max_length=63, help_text=_("Steps use it as {name}, in braces.")
    )
    field_order = ["name", "type", "value"]


class PathForm(forms.Form):
    path = forms.CharField(
        label=_("New path"), help_text=_("Separate folders with /, as in inbox/sales.csv.")
    )


class SeveralFilesInput(forms.FileInput):
    allow_multiple_selected = True


class SeveralFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class UploadForm(forms.Form):
    uploads = SeveralFilesField(
        label=_("Files"),
        allow_empty_file=True,
        widget=SeveralFilesInput(
            {
                # A browser cannot refill a file field, so the one that was filled in stays.
                "hx-preserve": "true",
                "data-max-bytes": MAX_DOCUMENT_MB * 1024**2,
                "data-too-large": _("This file is too large. Split it into several files."),
            }
        ),
        help_text=format_lazy(_("Up to {limit} MB each."), limit=MAX_DOCUMENT_MB),
    )
    replace = forms.BooleanField(label=_("Replace documents of the same name"), required=False)
