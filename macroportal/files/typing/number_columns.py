"""Reading a column as numbers."""

from macroportal.files.cells.kinds import CellKind
from macroportal.files.cells.numbers import MARKS, NumberFormat, as_integer, read_number
from macroportal.files.cells.rows import NUMBER_CELL, Findings, shown
from macroportal.files.cells.spool import Cells, encode
from macroportal.files.options import DecimalMark, ImportOptions
from macroportal.files.typing.conversions import Conversion, cell_by_cell, require
from macroportal.files.typing.profiles import Profile
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType


def likely_marks(profile: Profile) -> list[DecimalMark]:
    """The decimal marks that parse the most cells: both, if the column is ambiguous."""
    scores = {
        mark: sum(n for form, n in profile.forms.items() if mark in dict(form.formats))
        for mark in MARKS
    }
    return [mark for mark in MARKS if scores[mark] == max(scores.values())]


def given_mark(options: ImportOptions) -> DecimalMark | None:
    implied: dict[str | None, DecimalMark] = {".": ",", ",": "."}
    return options.decimal or implied.get(options.thousands)


def choose_mark(
    cells: Cells, profile: Profile, elsewhere: DecimalMark | None, findings: Findings
) -> DecimalMark:
    """The column's decimal mark. `elsewhere` is that of the other columns, or of earlier files."""
    marks = likely_marks(profile)
    if findings.settings.thousands == "":
        marks = [m for m in marks if not any(s.thousands for s in profile.formats(m))] or marks
    if mark := given_mark(findings.settings):
        return mark
    if len(marks) == 1 or profile.formats(".") == profile.formats(","):
        return marks[0]
    line, value = cells.first(_reads_two_ways) or (0, "")
    if not value:
        return elsewhere or "."
    if not elsewhere:
        raise Problem(
            "Line %(line)s, column “%(column)s”: the mark in “%(value)s” may separate decimals "
            "or thousands. Set the decimal mark (decimal).",
            line=line,
            column=cells.name,
            value=shown(value),
        )
    findings.notes.append(
        Message(
            "In column “%(column)s”, “%(value)s” was read with the decimal mark of the other "
            "columns or of the earlier file, “%(mark)s”.",
            column=cells.name,
            value=shown(value),
            mark=elsewhere,
        )
    )
    return elsewhere


def _reads_two_ways(text: str) -> bool:
    point, comma = (read_number(text, mark) for mark in MARKS)
    return bool(point and comma and point[0] != comma[0])


def number_conversion(
    cells: Cells, profile: Profile, mark: DecimalMark, asked: ScalarType | None, findings: Findings
) -> Conversion:
    thousands = findings.settings.thousands

    def accepts(written: NumberFormat | None) -> bool:
        if written is None or (written.code and not asked):
            return False
        return thousands is None or written.thousands in ("", thousands)

    def number(text: str) -> str | None:
        found = read_number(text, mark)
        return found[0] if found and accepts(found[1]) else None

    def integer(text: str) -> str | None:
        value = number(text)
        return value and as_integer(value)

    if not all(
        f.kind == CellKind.BLANK or accepts(dict(f.formats).get(mark)) for f in profile.forms
    ):
        expected = Message("a number with the decimal mark “%(mark)s”", mark=mark)
        require(cells, number, expected)
    formats = profile.formats(mark)
    _explain(cells, formats, asked, findings)
    fractional = any(written.fractional for written in formats)
    long = any(written.long for written in formats)
    if asked == "integer" and (fractional or long):
        require(cells, integer, Message("an integer of at most 18 digits"))
        return Conversion(ScalarType.INTEGER, "bigint", cell_by_cell(integer))

    def without_marks(chunk: bytes) -> bytes:
        # The non-breaking spaces are the only other characters that a plain number can hold.
        others = encode("' \u00a0\u202f" + NUMBER_CELL + (".", ",")[mark == "."])
        return chunk.translate(bytes.maketrans(b",", b"."), others)

    plain = all(written.plain for written in formats) and not (
        any(form.padded for form in profile.forms)
        or (mark == "," and any(s.native and s.fractional for s in formats))
    )
    convert = without_marks if plain else cell_by_cell(number)
    if asked == "decimal" or fractional or (long and cells.first(lambda t: not integer(t))):
        return Conversion(ScalarType.DECIMAL, "numeric", convert)
    return Conversion(ScalarType.INTEGER, "bigint", convert)


def _explain(
    cells: Cells, formats: set[NumberFormat], asked: ScalarType | None, findings: Findings
) -> None:
    units = {written.unit for written in formats if written.unit}
    bare = any(not written.unit for written in formats)
    if not asked and (len(units) > 1 or ("%" in units and bare)):
        raise Problem(
            "The numbers in column “%(column)s” do not all have the same unit (%(units)s). Set the "
            "column's type (types) to string to keep the units, or to decimal to drop them.",
            column=cells.name,
            units=", ".join(sorted(units)),
        )
    if "%" in units:
        findings.notes.append(
            Message("The percentages in column “%(column)s” became fractions.", column=cells.name)
        )
    if currencies := units - {"%"}:
        findings.notes.append(
            Message(
                "The currency %(currency)s was removed from column “%(column)s”.",
                currency=", ".join(sorted(currencies)),
                column=cells.name,
            )
        )
    if findings.sheets and not asked and not all(written.native for written in formats):
        findings.notes.append(
            Message(
                "Column “%(column)s” has numbers stored as text, which were read as numbers. "
                "To keep them as text, set its type to string (types).",
                column=cells.name,
            )
        )
