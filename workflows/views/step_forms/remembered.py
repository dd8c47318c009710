"""The file that an import step remembers. Its preview's button fills it in."""

from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from macroportal.files.options import OPTION_LABELS, ImportOptions
from macroportal.files.remembered import Remembered
from macroportal.web.controls import Line, Slot


class RememberedFile(Line):
    kind = "remembered"

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        verb, _space, offered = slot.posted.get("action", "").partition(" ")
        if verb in ("remember", "forget"):
            self.text = offered
        self._file = None
        with suppress(ValidationError):
            self._file = Remembered.model_validate_json(self.text)

    def show(self, value: Any) -> str:
        return str(value.model_dump_json())

    def read(self) -> Any:
        return self._file

    @property
    def columns(self) -> list[tuple[str, str]]:
        return list(self._file.columns.items()) if self._file else []

    @property
    def conventions(self) -> list[tuple[str, str]]:
        return [
            (_(ImportOptions.model_fields[key].title or key), _(OPTION_LABELS[key][value]))
            for key in ("decimal", "date_order")
            if (value := getattr(self._file, key, None))
        ]
