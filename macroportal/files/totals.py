"""Totals and subtotals among a file's rows, which as rows would count their figures twice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from macroportal.files.conversions import Conversion
from macroportal.files.kinds import Kind, kind_of
from macroportal.files.rows import Findings
from macroportal.files.spool import Cells, decode
from macroportal.messages import Message

# A total may be followed by a few lines, such as the report's date.
LAST_ROWS = 5

_WORD = r"\b(?:grand |sous-|sub-?)?(?:total|totals|totaux|sum|somme)\b"
_LABEL = re.compile(rf"\A\W*{_WORD}|{_WORD}\W*\Z", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Labelled:
    """A row that calls itself a total. It may be one, or be a supplier of that name."""

    line: int
    # How many rows it is from the end, itself included.
    from_end: int


@dataclass(frozen=True)
class Totals:
    labelled: list[Labelled]
    # Those of them that add up, and a column in which they do.
    summing: list[Labelled]
    column: str
    # How many of the last rows are a footer: the last row with figures, and the few under it.
    footer: int


@dataclass(frozen=True)
class _Tally:
    """Of the figures of the ordinary rows down to some place."""

    sum: Decimal
    count: int


def find_totals(table: list[Cells], conversions: list[Conversion]) -> Totals:
    columns = list(zip(table, conversions, strict=True))
    labelled = sorted(
        {row for cells, to in columns if to.type == "string" for row in _labelled(cells)}
    )
    summing: set[Labelled] = set()
    name = ""
    # One column is enough: a total row also holds averages and ratios.
    for cells, conversion in columns if labelled else ():
        if conversion.type in ("integer", "decimal") and len(summing) < len(labelled):
            summing.update(found := _summing(cells, conversion, labelled))
            name = name or (cells.name if found else "")
    return Totals(labelled, sorted(summing), name, _footer(table))


def _footer(table: list[Cells]) -> int:
    columns = (cells.spool.last_cells(cells.position, LAST_ROWS) for cells in table)
    for from_end, row in enumerate(reversed(list(zip(*columns, strict=True))), 1):
        if Kind.NUMBER in map(kind_of, row):
            return from_end
    return LAST_ROWS


def ask_about(totals: Totals, findings: Findings) -> None:
    """Ask about the totals that add up. A label alone only gets a note."""
    options, summing = findings.settings, totals.summing
    is_footer = len(summing) == 1 and summing[0].from_end <= totals.footer
    if summing and not options.totals and not (is_footer and options.footer_rows == 0):
        # First, since a label in a column of numbers or dates is only a sign of this.
        findings.problems.insert(0, _question(totals, is_footer, options.footer_rows or 0))
        return
    findings.settle(footer_rows=0)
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


def _labelled(cells: Cells) -> Iterator[Labelled]:
    left = cells.spool.rows
    for lines, chunk in cells.spool.chunks(cells.position):
        # Nearly every chunk has none of the words, and is passed over whole.
        if any(map(chunk.lower().__contains__, (b"tota", b"sum", b"somme"))):
            texts = decode(chunk).split("\0")
            labels = set(filter(_LABEL.search, set(texts)))
            yield from (Labelled(lines[n], left - n) for n, t in enumerate(texts) if t in labels)
        left -= len(lines)


def _summing(cells: Cells, conversion: Conversion, labelled: list[Labelled]) -> list[Labelled]:
    """The labelled rows whose figure is the sum of the rows above or below them, as far as
    another labelled row or an end of the table. None where that may be chance."""
    figures, tallies = _tallied(cells, conversion, labelled)
    sums = {tally.sum for tally in tallies}
    found, telling = [], 0
    for place, (row, figure) in enumerate(zip(labelled, figures, strict=True), 1):
        here = tallies[place]
        rows = max(_span(here, tallies[other], figure) for other in (place - 1, 0, place + 1, -1))
        # A subtotal of subtotals reaches back past several labelled rows.
        if rows or (figure and here.sum - figure in sums):
            found.append(row)
        # To equal one row tells nothing: many columns repeat a rate or a year.
        telling += bool(figure) and rows > 1
    if telling >= max(len(labelled) - len(found), 1):
        return found
    # The rest are names, and the table may still end with a total of all its rows.
    return [row for row in labelled[-1:] if _is_last_total(cells, conversion, row)]


def _span(here: _Tally, there: _Tally, figure: Decimal) -> int:
    """How many rows lie between two places, if the figure is their sum, or else 0."""
    count = here.count - there.count
    total = here.sum - there.sum if count > 0 else there.sum - here.sum
    # A report rounds each row and the total apart, so they may differ by half a cent a row.
    places = -int(figure.as_tuple().exponent)
    rounding = Decimal(abs(count)).scaleb(-places) / 2 if places > 0 else 0
    return abs(count) if abs(total - figure) <= rounding else 0


def _is_last_total(cells: Cells, conversion: Conversion, row: Labelled) -> bool:
    if row.from_end > LAST_ROWS:
        return False
    [figure], (top, here, _) = _tallied(cells, conversion, [row])
    return bool(figure and _span(here, top, figure))


def _tallied(
    cells: Cells, conversion: Conversion, labelled: list[Labelled]
) -> tuple[list[Decimal], list[_Tally]]:
    """The labelled rows' figures, and the tally at the top, at each of them and at the end."""
    places = {cells.spool.rows - row.from_end for row in labelled}
    total, count = Decimal(0), 0
    figures, tallies = [], [_Tally(total, count)]
    values = chain.from_iterable(conversion.convert(c).split(b"\0") for c in cells.chunks())
    for place, value in enumerate(values):
        if place in places:
            figures.append(Decimal(value.decode() or 0))
            tallies.append(_Tally(total, count))
        elif value:
            total, count = total + Decimal(value.decode()), count + 1
    return figures, [*tallies, _Tally(total, count)]
