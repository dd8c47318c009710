"""A total under a file's rows, which as a row would double every sum."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from macroportal.files.conversions import Conversion
from macroportal.files.rows import Findings, Row
from macroportal.files.spool import Cells
from macroportal.messages import Message

# A total may be followed by a few lines, such as the report's date.
LAST_ROWS = 5

_LABEL = re.compile(r"\s*(grand |sous-|sub-?)?(total|totals|totaux|sum|somme)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Total:
    line: int
    footer_rows: int  # Itself and the rows under it.


def labelled_totals(last_rows: Sequence[tuple[int, Row]]) -> list[Total]:
    return [
        Total(line, len(last_rows) - index)
        for index, (line, row) in enumerate(last_rows)
        if any(map(_LABEL.match, row))
    ]


def settle_footer(
    totals: list[Total], table: list[Cells], conversions: list[Conversion], findings: Findings
) -> None:
    """Ask about a total that adds up. A label alone may be a name, and only gets a note."""
    figures = [
        (cells, conversion)
        for cells, conversion in zip(table, conversions, strict=True)
        if conversion.type in ("integer", "decimal")
    ]
    for total in totals if findings.settings.footer_rows is None else ():
        # One column is enough: a total row also holds averages and ratios.
        if summed := next((cells for cells, to in figures if _adds_up(cells, to, total)), None):
            findings.problems.append(
                Message(
                    "Line %(line)s is a total: in column “%(column)s” it equals the sum of the "
                    "rows above, which would count twice. Set the number of footer rows "
                    "(footer_rows) to %(count)s to leave it out, or to 0 to keep it.",
                    line=total.line,
                    column=summed.name,
                    count=total.footer_rows,
                )
            )
            return
    findings.settle(footer_rows=0)
    if totals and totals[-1].footer_rows == 1:
        findings.notes.append(
            Message(
                "Line %(line)s looks like a total, and was read as a row. "
                "To leave it out, set the number of footer rows (footer_rows).",
                line=totals[-1].line,
            )
        )


def _adds_up(cells: Cells, conversion: Conversion, total: Total) -> bool:
    footer: deque[bytes] = deque()
    above, count = Decimal(0), 0
    for chunk in cells.chunks():
        footer.extend(conversion.convert(chunk).split(b"\0"))
        while len(footer) > total.footer_rows:
            if cell := footer.popleft():
                above, count = above + Decimal(cell.decode()), count + 1
    figure = Decimal(footer[0].decode() or 0)
    if not count or not figure:
        return False
    # A report rounds each row and the total apart, so they may differ by half a cent a row.
    places = -int(figure.as_tuple().exponent)
    rounding = Decimal(count).scaleb(-places) / 2 if places > 0 else 0
    return abs(above - figure) <= rounding
