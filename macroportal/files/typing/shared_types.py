"""The type of a column that several files hold."""

from collections.abc import Sequence
from typing import NamedTuple

from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.numbers import MARKS, read_number
from macroportal.files.cells.rows import shown
from macroportal.files.cells.spool import Cells, decode
from macroportal.files.typing.conversions import WIDER, Conversion
from macroportal.files.typing.headings import names_amounts, names_codes
from macroportal.files.typing.profiles import Profile, profile
from macroportal.messages import Message, Problem

_WIDENED = {frozenset((narrow, wide)): wide for narrow, wide in WIDER.items()}


class Part(NamedTuple):
    """The column in one file, as that file alone would be read."""

    path: str
    cells: Cells
    conversion: Conversion


def shared_type(parts: Sequence[Part], warnings: list[Message], *, is_asked: bool) -> str:
    filled = [part for part in parts if not part.cells.is_blank] or parts[:1]
    by_type = {part.conversion.sql_type: part for part in reversed(filled)}
    sql_type = next(iter(by_type)) if len(by_type) == 1 else _WIDENED.get(frozenset(by_type))
    if sql_type is None:
        return _as_text(filled, by_type, warnings)
    if sql_type in ("bigint", "numeric") and not is_asked:
        _check_units(filled, warnings)
    # A point in a code, as in 4010.1 and 4010.10, is not seen to be one in each file alone.
    if sql_type == "numeric" and not is_asked and len(parts) > 1:
        _refuse_merged_codes(filled)
    return sql_type


def _as_text(parts: Sequence[Part], by_type: dict[str, Part], warnings: list[Message]) -> str:
    """Only where one file with all these cells would have had a text column."""
    name, whole = parts[0].cells.name, Profile()
    for part in parts:
        found = profile(part.cells, may_be_text=True)
        whole.kinds += found.kinds
        whole.forms += found.forms
    first, second = sorted(by_type.values(), key=lambda p: p.conversion.sql_type != "text")[:2]
    said = Message(
        "Column “%(column)s” is %(first)s, and %(second)s.",
        column=name,
        first=_example(first),
        second=_example(second),
    )
    is_text = whole.main_kind() in (CellKind.TEXT, CellKind.CODE) or names_codes(name)
    if "text" not in by_type or names_amounts(name) or not is_text:
        raise Problem(
            "%(difference)s Correct the file, list a text as a missing value (missing), or set "
            "the column's type (types).",
            difference=said,
        )
    if not names_codes(name) and (whole.has_figures or whole.count(CellKind.TEXT)):
        warnings.append(
            Message(
                "%(difference)s All of it is text. If it should be, set its type to string "
                "(types).",
                difference=said,
            )
        )
    return "text"


def _example(part: Part) -> Message:
    odd = part.cells.first(lambda text: kind_of(text) not in (CellKind.NUMBER, CellKind.DATE))
    line, value = odd or part.cells.first(bool) or (0, "")
    return Message(
        "%(type)s in “%(path)s” (“%(value)s” on line %(line)s)",
        type=part.conversion.sql_type,
        path=part.path,
        value=shown(value),
        line=line,
    )


def _check_units(parts: Sequence[Part], warnings: list[Message]) -> None:
    """Within one file, the numbers of a column have at most one unit."""
    units: dict[str, str] = {}
    for part in parts if len(parts) > 1 else ():
        found = profile(part.cells, may_be_text=False)
        unit = max((written.unit for mark in MARKS for written in found.formats(mark)), default="")
        units.setdefault(unit, part.path)
    if len(units) < 2 or ("%" not in units and len(units.keys() - {""}) < 2):
        return
    said = Message(
        "The numbers in column “%(column)s” do not have the same unit in every file: %(units)s. "
        "Set the column's type (types) to string to keep the units, or to decimal to drop them.",
        column=parts[0].cells.name,
        units=", ".join(f"{path} ({unit or '-'})" for unit, path in units.items()),
    )
    if "%" in units:
        raise Problem.of(said)
    warnings.append(said)


def _refuse_merged_codes(parts: Sequence[Part]) -> None:
    if not names_codes(name := parts[0].cells.name):
        return
    seen: dict[str, tuple[str, str]] = {}
    for part in parts:
        cells = {cell for chunk in part.cells.chunks() for cell in decode(chunk).split("\0")}
        for text in sorted(shown(cell).strip() for cell in cells):
            if "." in text and read_number(text, "."):
                other, path = seen.setdefault(text.rstrip("0"), (text, part.path))
                if other != text:
                    raise Problem(
                        "Column “%(column)s”: “%(value)s” in “%(path)s” and “%(other)s” in "
                        "“%(other_path)s” may be two codes or the same number. Set the column's "
                        "type (types) to string or to decimal.",
                        column=name,
                        value=text,
                        path=part.path,
                        other=other,
                        other_path=path,
                    )
