from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from macroportal.projects.models import Project


class SharingForm(forms.Form):
    everyone = forms.BooleanField(
        label=_("Everyone"), required=False, help_text=_("Every project, including later ones.")
    )
    projects = forms.MultipleChoiceField(
        label=_("Projects of yours"), required=False, widget=forms.CheckboxSelectMultiple
    )
    keep_others = forms.BooleanField(required=False)

    def __init__(self, *args: Any, own: list[Project], others: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = self.fields["projects"]
        assert isinstance(choices, forms.MultipleChoiceField)
        choices.choices = [(project.slug, project.name) for project in own]
        self.fields["keep_others"].label = ngettext(
            "%(count)s project that you are not in",
            "%(count)s projects that you are not in",
            others,
        ) % {"count": others}
        if not own:
            choices.widget = forms.MultipleHiddenInput()
        if not others:
            self.fields["keep_others"].widget = forms.HiddenInput()
