"""Finding totals and subtotals, which would count figures twice if imported as rows."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from macroportal.files.cells.rows import Findings
from macroportal.files.cells.spool import Cells
from macroportal.files.totals.candidates import (
    LAST_ROWS,
    Candidate,
    footer_height,
    labelled_rows,
    rows_on,
    unlabelled_rows,
)
from macroportal.files.typing.conversions import Conversion
from macroportal.messages import Message

_NUMERIC = ("integer", "decimal")
# The most that rounding may change a total, as a share of it. Accidental near matches are likely
# among whole numbers, which are often small counts, and in unlabelled rows.
_WHOLE_ROUNDING = Decimal("0.05")
_UNLABELLED_ROUNDING = Decimal("0.001")


@dataclass(frozen=True)
class Totals:
    labelled: list[Candidate]
    # The rows that add up, labelled or not, and a column in which they do.
    summing: list[Candidate]
    column: str
    # How many of the last rows could go as a footer.
    footer: int


@dataclass(frozen=True)
class _RunningTotal:
    """The sum and count of the ordinary rows from the top down to some position."""

    sum: Decimal
    count: int
    nonzero: int


def find_totals(
    table: list[Cells], conversions: list[Conversion], sum_lines: Collection[int]
) -> Totals:
    """`sum_lines` are those on which a workbook has a formula that sums its own column."""
    columns = list(zip(table, conversions, strict=True))
    figures = [(cells, to) for cells, to in columns if to.type in _NUMERIC]
    labelled = sorted(
        {row for cells, to in columns if to.type == "string" for row in labelled_rows(cells)}
        | {row for cells in table[:1] for row in rows_on(sum_lines, cells)}
    )
    summing, name = _summing_anywhere(figures, labelled)
    footer = footer_height(table)
    # Where all columns hold numbers, the first is what names a row.
    keys = [cells for cells, to in columns if to.type not in _NUMERIC] or table[:1]
    if unlabelled := unlabelled_rows(keys, footer):
        # Checked separately, since unlabelled ordinary rows would break the labelled totals' sums.
        for blank in [unlabelled, unlabelled[-1:]] if unlabelled[1:] else [unlabelled]:
            more, column = _summing_anywhere(figures, sorted({*labelled, *blank}))
            if blank[-1] in more and set(more) > set(summing):
                summing, name = more, column
    return Totals(labelled, summing, name, footer)


def _summing_anywhere(
    figures: list[tuple[Cells, Conversion]], candidates: list[Candidate]
) -> tuple[list[Candidate], str]:
    summing: set[Candidate] = set()
    name = ""
    # One column is enough: a total row also holds averages and ratios.
    for cells, conversion in figures:
        if len(summing) < len(candidates):
            summing.update(found := _summing(cells, conversion, candidates))
            name = name or (cells.name if found else "")
    return sorted(summing), name


def ask_about(totals: Totals, findings: Findings) -> None:
    """Ask about the totals that add up. A label alone only gets a note."""
    options, summing = findings.settings, totals.summing
    is_footer = len(summing) == 1 and summing[0].from_end <= totals.footer
    if summing and not options.totals and not (is_footer and options.footer_rows == 0):
        # Reported first, since the total's label may also have caused a type error.
        findings.problems.insert(0, _question(totals, is_footer, options.footer_rows or 0))
        return
    findings.set_detected(footer_rows=0)
    if options.totals == "skip" and totals.labelled:
        findings.notes.append(
            Message(
                "Rows that are called totals but do not add up were kept: %(count)s, first on "
                "line %(line)s.",
                count=len(totals.labelled),
                line=totals.labelled[0].line,
            )
        )
    elif not options.totals and totals.labelled and totals.labelled[-1].from_end <= totals.footer:
        findings.notes.append(
            Message(
                "Line %(line)s looks like a total, and was read as a row. "
                "To leave it out, set the number of footer rows (footer_rows).",
                line=totals.labelled[-1].line,
            )
        )


def _question(totals: Totals, is_footer: bool, footer_rows: int) -> Message:
    first = totals.summing[0]
    if is_footer:
        return Message(
            "Line %(line)s is a total: in column “%(column)s” it equals the sum of the "
            "rows above, which would count twice. Set the number of footer rows "
            "(footer_rows) to %(count)s to leave it out, or to 0 to keep it.",
            line=first.line,
            column=totals.column,
            count=footer_rows + first.from_end,
        )
    return Message(
        "The file has totals among its rows: %(count)s, first on line %(line)s. In column "
        "“%(column)s” they equal the sum of other rows, which would count twice. Say whether to "
        "skip or keep the total rows (totals).",
        count=len(totals.summing),
        line=first.line,
        column=totals.column,
    )


def _summing(cells: Cells, conversion: Conversion, candidates: list[Candidate]) -> list[Candidate]:
    """The candidates that equal the sum of the rows above or below them, up to another candidate
    or an end of the table. Empty if the matches may be accidental."""
    figures, running = _running_totals(cells, conversion, candidates)
    sums = {total.sum for total in running}
    found, convincing = [], 0
    for place, (row, figure) in enumerate(zip(candidates, figures, strict=True), 1):
        here = running[place]
        # A total may come before its rows only if it is labelled.
        ends = (place - 1, 0, place + 1, -1) if row.labelled else (place - 1, 0)
        rows = max(_span(row, here, running[end], figure) for end in ends)
        # A subtotal of subtotals reaches back past several candidates.
        if rows or (figure and here.sum - figure in sums):
            found.append(row)
        # Matching a single row proves nothing: many columns repeat a rate or a year.
        convincing += bool(figure) and rows > 1
    if convincing >= max(len(candidates) - len(found), 1):
        return found
    # The rest are ordinary rows, and the table may still end with a total of them all.
    return [row for row in candidates[-1:] if _is_last_total(cells, conversion, row)]


def _span(row: Candidate, here: _RunningTotal, there: _RunningTotal, figure: Decimal) -> int:
    """How many rows lie between two places, if the figure is their sum, or else 0."""
    count = here.count - there.count
    total = here.sum - there.sum if count > 0 else there.sum - here.sum
    # Rows and totals are rounded separately, so allow half a last digit for each row.
    places = max(-int(figure.as_tuple().exponent), 0)
    rounding = Decimal(abs(count)).scaleb(-places) / 2
    if not row.labelled:
        count, rounding = (
            here.nonzero - there.nonzero,
            min(rounding, abs(figure) * _UNLABELLED_ROUNDING),
        )
    elif not places:
        rounding = min(rounding, abs(figure) * _WHOLE_ROUNDING)
    return abs(count) if abs(total - figure) <= rounding else 0


def _is_last_total(cells: Cells, conversion: Conversion, row: Candidate) -> bool:
    if row.from_end > LAST_ROWS:
        return False
    [figure], (top, here, _) = _running_totals(cells, conversion, [row])
    return bool(figure) and _span(row, here, top, figure) >= (1 if row.labelled else 2)


def _running_totals(
    cells: Cells, conversion: Conversion, candidates: list[Candidate]
) -> tuple[list[Decimal], list[_RunningTotal]]:
    """The candidates' figures, and the running total at the top, at each one and at the end."""
    places = {cells.spool.rows - row.from_end for row in candidates}
    total, count, nonzero = Decimal(0), 0, 0
    figures, running = [], [_RunningTotal(total, count, nonzero)]
    values = chain.from_iterable(conversion.convert(c).split(b"\0") for c in cells.chunks())
    for place, value in enumerate(values):
        if place in places:
            figures.append(Decimal(value.decode() or 0))
            running.append(_RunningTotal(total, count, nonzero))
        elif value:
            figure = Decimal(value.decode())
            total, count, nonzero = total + figure, count + 1, nonzero + bool(figure)
    return figures, [*running, _RunningTotal(total, count, nonzero)]
