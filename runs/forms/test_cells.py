"""A cell of a test, as it is typed and shown in the reader's notation."""

import json
import re
from contextlib import suppress
from decimal import Decimal

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import UNTYPED, ScalarType, Value
from macroportal.warehouse.tables.cell_types import CellType
from macroportal.warehouse.tables.column_types import read_as
from macroportal.web.notation import check_marks, shown_text, standard, typed_text
from workflows.definition.macro_tests import NULL, written


def typed_cell(kind: CellType | None, text: str) -> Value:
    """An empty cell is NULL, and one in double quotes is text, so `""` is empty text."""
    is_text = kind in (None, CellType.STRING)
    if (text if is_text else text.strip()) in ("", "NULL"):
        return NULL
    if is_text and re.fullmatch(r'".*"', text):
        with suppress(json.JSONDecodeError):
            return Value.from_json(json.loads(text))
    if kind is None:
        return _by_its_look(text)
    return written(kind, typed_text(read_as(kind.sql_type), text))


def shown_cell(kind: CellType | None, value: Value) -> str:
    """What `typed_cell` reads back as this value."""
    if value.text is None:
        return ""
    own = kind or CellType.of(value.column_type)
    if own and own is not CellType.STRING:
        return shown_text(read_as(own.sql_type), value.text)
    with suppress(Problem):
        if value.text.isprintable() and typed_cell(kind, value.text) == Value(UNTYPED, value.text):
            return value.text
    return json.dumps(value.text, ensure_ascii=False)


def _by_its_look(text: str) -> Value:
    """A number, a date or a boolean where it is written as one. `007` is a code."""
    check_marks(text.strip())
    plain = standard(text.strip())
    if number := re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", plain, re.ASCII):
        return Value.from_json(Decimal(plain) if number[2] or len(plain) > 18 else int(plain))
    for kind in (ScalarType.DATE, ScalarType.BOOLEAN):
        with suppress(Problem):
            if (value := Value.parse(kind, plain)).text == plain:
                return value
    return Value.from_json(text)
