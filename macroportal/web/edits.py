"""Two people's edits of one record. A save applies what its author changed, and no more.

The form carries a digest of each value as it was when the form was opened. A value that its author
left alone is saved as it is stored now. One that both have changed, differently, is a clash.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from django import forms
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from macroportal.messages import FieldPath, Invalid, Message
from macroportal.warehouse.sql.values import Value
from macroportal.web.errors import problems_on
from macroportal.web.notation import shown_alone

OPENED = "opened"

Form = TypeVar("Form", bound=forms.BaseForm)


class EditForm(forms.BaseForm):
    """A mixin. Call `opened_on` with the record's values, and `merged` while its row is locked."""

    def opened_on(self, stored: Mapping[str, object]) -> None:
        """A key is a field's name, or `field:part` for a part that is merged by itself."""
        self.stored = stored
        self.fields[OPENED] = forms.CharField(
            widget=forms.HiddenInput, required=False, initial=json.dumps(_digests(stored))
        )

    def merged(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The values to save. A clash raises `Invalid`, and the same form then overrules it."""
        mine, theirs = _digests(typed), _digests(self.stored)
        opened = self._opened() or theirs
        keys = dict.fromkeys([*typed, *self.stored])
        changed = {key for key in keys if mine.get(key) != opened.get(key)}
        clashes = [
            key
            for key in keys
            if key in changed and theirs.get(key) not in (opened.get(key), mine.get(key))
        ]
        if clashes:
            seen = {**opened, **{key: theirs.get(key) for key in clashes}}
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data[OPENED] = json.dumps(seen)
            raise Invalid(self._both_sides(clashes, typed))
        sources = {key: typed if key in changed else self.stored for key in keys}
        return {key: source[key] for key, source in sources.items() if key in source}

    def shown_in_clash(self, key: str, value: Any) -> str:
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        if isinstance(value, Value):
            return shown_alone(value)
        choices = dict(getattr(self.fields.get(key), "choices", ()))
        return ", ".join(value) if isinstance(value, list) else str(choices.get(value, value))

    def _opened(self) -> dict[str, Any] | None:
        with suppress(ValueError, RecursionError):
            opened = json.loads(self.data.get(OPENED, ""))
            return opened if isinstance(opened, dict) else None
        return None

    def _both_sides(
        self, clashes: list[str], typed: Mapping[str, Any]
    ) -> Iterator[tuple[FieldPath, Message]]:
        def side(key: str, values: Mapping[str, Any]) -> Message:
            text = self.shown_in_clash(key, values[key]) if key in values else ""
            return Message("“%(value)s”", value=text[:200]) if text else Message("nothing")

        for key in clashes:
            said = Message(
                "Someone else has changed this since you opened the form. They saved %(theirs)s, "
                "and you have %(mine)s. Save again to replace theirs.",
                theirs=side(key, self.stored),
                mine=side(key, typed),
            )
            yield (key.partition(":")[0],), said


def merging(form_class: type[Form], stored: Mapping[str, object]) -> type[Form]:
    """The form, with its cleaned data merged into the record's `stored` values."""

    class Merging(EditForm, form_class):  # type: ignore[valid-type,misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.opened_on(stored)

        def clean(self) -> dict[str, Any]:
            super().clean()
            answer: dict[str, Any] = self.cleaned_data
            answer.pop(OPENED, None)
            if not self.errors:
                with problems_on(self):
                    answer |= self.merged({key: answer[key] for key in stored})
            return answer

        def shown_in_clash(self, key: str, value: Any) -> str:
            # A form that does not open with the stored value keeps it secret.
            return super().shown_in_clash(key, value) if key in self.initial else "…"

    return Merging


def _digests(values: Mapping[str, object]) -> dict[str, str]:
    """Keyed, since a value may hold a password that the page must not give away."""
    return {
        key: salted_hmac(OPENED, json.dumps(value, default=str)).hexdigest()[:16]
        for key, value in values.items()
    }
