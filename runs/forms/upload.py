"""Choosing a file, and saying how to read it."""

import re
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.files.importing import Outcome
from macroportal.files.limits import MAX_FILE_BYTES, MEGABYTE
from macroportal.files.options import OPTION_LABELS, ImportOptions
from macroportal.messages import Invalid, Message
from macroportal.web.errors import translated
from workflows.definition.validation import validate

# The prefix of the fields that set a column's type, in the preview's heading.
TYPE_PREFIX = "type."

# An empty choice means “detect”, so the absence of a thousands mark needs a word.
_NO_MARK = "none"
_YES_NO = {"True": _("yes"), "False": _("no")}
_CHOICES: dict[str, dict[str, Any]] = {
    option: {value or _NO_MARK: _(label) for value, label in labels.items()}
    for option, labels in OPTION_LABELS.items()
}
_CHOICES["delimiter"] |= {mark: mark for mark in "|:~^"}
_CHOICES |= {"sheet": {}, "no_header": _YES_NO, "trim": _YES_NO, "raw": _YES_NO}
_CHOICES["uneven_rows"] = _YES_NO
_MAIN = ("sheet", "encoding", "delimiter", "header_row", "decimal", "date_order")
_MORE = (
    "thousands",
    "footer_rows",
    "totals",
    "no_header",
    "quotes",
    "uneven_rows",
    "trim",
    "raw",
    "missing",
    "names",
)
_LISTS = ("missing", "names")


class FileForm(forms.Form):
    file = forms.FileField(
        label=_("File"),
        allow_empty_file=True,
        widget=forms.FileInput(
            {
                "data-max-bytes": MAX_FILE_BYTES,
                "data-too-large": _("This file is too large. Split it into several files."),
            }
        ),
        help_text=format_lazy(
            _("CSV, other delimited text or an Excel workbook, up to {limit} MB."),
            limit=MAX_FILE_BYTES // MEGABYTE,
        ),
    )


class ImportForm(forms.Form):
    """An empty option is detected. `ImportOptions` validates the others."""

    name = forms.CharField(
        label=_("Table name"), required=False, widget=forms.TextInput({"list": "tables"})
    )
    mode = forms.ChoiceField(
        label=_("If the table exists"),
        required=False,
        choices={
            "replace": _("Replace its rows and columns"),
            "append": _("Add the file’s rows"),
            "update": _("Update it by key"),
        },
        widget=forms.RadioSelect,
    )
    keys = forms.Field(
        label=_("Keys"),
        required=False,
        help_text=_("A row whose keys are in the table updates that row. The others are added."),
        widget=forms.CheckboxSelectMultiple,
    )
    accept_changes = forms.BooleanField(label=_("Accept these changes"), required=False)
    fresh = forms.BooleanField(label=_("Read it afresh, with nothing remembered"), required=False)

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        self.fields.update({key: _field(key, data.get(key)) for key in (*_MAIN, *_MORE)})
        self.types = {
            key.removeprefix(TYPE_PREFIX): str(data[key])
            for key in data
            if key.startswith(TYPE_PREFIX) and data[key]
        }

    def options(self) -> ImportOptions:
        given = {key: value for key in (*_MAIN, *_MORE) if (value := self.cleaned_data.get(key))}
        given |= {key: given[key].splitlines() for key in _LISTS if key in given}
        if given.get("thousands") == _NO_MARK:
            given["thousands"] = ""
        return validate(ImportOptions, given | {"types": self.types or None})

    @property
    def memory(self) -> dict[str, Any]:
        """What to do with what the table remembers."""
        given = self.cleaned_data
        accepts = bool(given.get("accept_changes")) or given.get("mode") == "update"
        return {"fresh": bool(given.get("fresh")), "accept_changes": accepts}

    def writing(self, table_exists: bool) -> dict[str, Any]:
        """How to write the table."""
        mode = self.cleaned_data.get("mode") if table_exists else ""
        if mode != "update":
            return {"mode": mode or "replace"}
        offered = dict(self.fields["keys"].widget.choices)
        if not (keys := [key for key in self.cleaned_data["keys"] or () if key in offered]):
            raise Invalid([(("keys",), Message("Choose the columns that identify a row."))])
        return {"mode": "append", "keys": keys}

    def offer_keys(self, names: list[str]) -> None:
        self.fields["keys"].widget = forms.CheckboxSelectMultiple(choices=[(n, n) for n in names])

    def show(self, preview: Outcome) -> None:
        """Show the detected value in each empty field, and the preview's problem if it has one."""
        sheets = {sheet: sheet for sheet in preview.sheets}
        for option in ("encoding", "delimiter") if sheets else ("sheet",):
            del self.fields[option]
        recalled = dict(preview.recalled.options or ()) | {
            key: getattr(preview.recalled, key) for key in ("decimal", "date_order", "encoding")
        }
        for option in filter(self.fields.__contains__, (*_MAIN, *_MORE)):
            field = self.fields[option]
            found = None if self.data.get(option) else getattr(preview.settings, option, None)
            choices = sheets if option == "sheet" else _CHOICES.get(option, {})
            text = ", ".join(found) if isinstance(found, list) else str(found)
            shown = {"value": choices.get(text or _NO_MARK, text)}
            if found is not None and found == recalled.get(option):
                hint = gettext("Remembered: %(value)s") % shown
            elif found is None or option in (*_LISTS, "footer_rows"):
                hint = ""
            else:
                hint = gettext("Detected: %(value)s") % shown
            if isinstance(field.widget, forms.Select):
                field.widget.choices = [("", hint or gettext("Detect")), *choices.items()]
            else:
                field.widget.attrs["placeholder"] = hint
        if preview.problem and preview.remembered:
            self.add_error("accept_changes", translated(preview.problem))
        elif preview.problem:
            self._ask(preview.problem)

    def _ask(self, problem: Message) -> None:
        """Show the problem beside the option that its message names in brackets."""
        named = re.findall(r"(?<!%)\((\w+)\)", problem.template)
        option = named[0] if named and named[0] in self.fields else None
        self.add_error(option, translated(problem))

    @property
    def main(self) -> list[forms.BoundField]:
        return [self[option] for option in _MAIN if option in self.fields]

    @property
    def more(self) -> list[forms.BoundField]:
        return [self[option] for option in _MORE]

    @property
    def needs_more(self) -> bool:
        return any(bound.errors or bound.data for bound in self.more)


def _field(option: str, typed: str | None) -> forms.CharField:
    declared = ImportOptions.model_fields[option]
    field = forms.CharField(
        label=gettext(declared.title or option), required=False, strip=option not in _CHOICES
    )
    if option in _CHOICES:
        chosen = {typed: typed} if typed else {}
        choices = {"": gettext("Detect")} | (_CHOICES[option] or chosen)
        field.widget = forms.Select(choices=list(choices.items()))
    elif option in _LISTS:
        field.widget = forms.Textarea({"rows": 2})
        field.help_text = gettext(declared.description or "") + " " + gettext("One on each line.")
    return field
