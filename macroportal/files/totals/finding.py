"""Finding totals and subtotals, which would count figures twice if imported as rows."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from macroportal.files.cells.rows import Findings
from macroportal.files.cells.spool import Cells
from macroportal.files.totals.candidates import (
    LAST_ROWS,
    REPORT_ROWS,
    Candidate,
    closing_notes,
    footer_height,
    labelled_rows,
    rows_on,
    unlabelled_rows,
)
from macroportal.files.typing.conversions import Conversion

NUMERIC = ("integer", "decimal")
# The most that rounding may change a total, as a share of it. Accidental near matches are likely
# among whole numbers, which are often small counts, and in unlabelled rows.
_WHOLE_ROUNDING = Decimal("0.05")
_UNLABELLED_ROUNDING = Decimal("0.001")
# How many rows a group of a nested report may have.
_MOST_GROUPED = 1_000


@dataclass(frozen=True)
class Totals:
    labelled: list[Candidate]
    # The rows that add up, labelled or not.
    summing: list[Candidate]
    # How many of the last rows could go as a footer.
    footer: int
    # The lines of the notes that end the file, if they are plainly no rows of the table.
    notes: list[int]


@dataclass(frozen=True)
class _RunningTotal:
    """The sum and count of the ordinary rows from the top down to some position."""

    sum: Decimal
    count: int
    nonzero: int
    # At a candidate: how many figures just above it add up to its own exactly, if some do.
    group: int = 0


def find_totals(table: list[Cells], conversions: list[Conversion], findings: Findings) -> Totals:
    sum_lines = findings.sum_lines
    columns = list(zip(table, conversions, strict=True))
    figures = [(cells, to) for cells, to in columns if to.type in NUMERIC]
    labelled = sorted(
        {row for cells, to in columns if to.type == "string" for row in labelled_rows(cells)}
        | {row for cells in table[:1] for row in rows_on(sum_lines, cells)}
    )
    summing = _summing_anywhere(figures, labelled)
    footer = footer_height(table)
    # Where all columns hold numbers, the first is what names a row.
    keys = [cells for cells, to in columns if to.type not in NUMERIC] or table[:1]
    if unlabelled := unlabelled_rows(keys, footer):
        # Checked separately, since unlabelled ordinary rows would break the labelled totals' sums.
        for blank in [unlabelled, unlabelled[-1:]] if unlabelled[1:] else [unlabelled]:
            more = _summing_anywhere(figures, sorted({*labelled, *blank}))
            if blank[-1] in more and set(more) > set(summing):
                summing = more
    # A formula is a total whatever it shows: under a filter it adds up only the visible rows.
    summing = sorted({*summing, *(row for row in labelled if row.line in sum_lines)})
    notes, is_under_values = closing_notes(table)
    is_under_total = any(row.from_end == len(notes) + 1 for row in summing)
    is_apart = is_under_values or is_under_total or set(notes) <= set(findings.short_lines)
    return Totals(labelled, summing, footer, notes if is_apart else [])


def result_lines(table: list[Cells], conversions: list[Conversion], totals: Totals) -> list[int]:
    """The lines such as Gross profit: a total or an earlier result, less or plus the rows since."""
    skipped, found = {row.line for row in totals.summing}, set()
    has_rows_after = any(row.from_end > len(totals.notes) + 1 for row in totals.summing)
    for cells, conversion in zip(table, conversions, strict=True):
        if conversion.type not in NUMERIC or not has_rows_after:
            continue
        running, starts = Decimal(0), set[tuple[int, Decimal]]()
        for line, figure in figures_of(cells, conversion):
            here = {(1, figure + running), (-1, figure - running)}
            if figure and line not in skipped and here & starts:
                found.add(line)
            elif line not in skipped:
                running += figure
                continue
            starts |= here
    return sorted(found)


def closing_sum(table: list[Cells], conversions: list[Conversion]) -> int | None:
    """The last line of a report, whatever it is called, if each of its figures is the exact sum of
    those above. Two rows above one figure prove nothing: 1, 2 and 3 are such rows."""
    if not table or not 2 < table[0].spool.rows <= REPORT_ROWS:
        return None
    [last], added = table[0].spool.last_lines(1), 0
    for cells, conversion in zip(table, conversions, strict=True):
        figures = dict(figures_of(cells, conversion)) if conversion.type in NUMERIC else {}
        if (total := figures.pop(last, None)) is not None:
            if total != sum(figures.values()):
                return None
            added += sum(map(bool, figures.values())) * bool(total)
    return last if added > 2 else None


def figures_of(cells: Cells, conversion: Conversion) -> Iterator[tuple[int, Decimal]]:
    for lines, chunk in cells.spool.chunks(cells.position):
        for line, value in zip(lines, conversion.convert(chunk).split(b"\0"), strict=True):
            if value:
                yield line, Decimal(value.decode())


def _summing_anywhere(
    figures: list[tuple[Cells, Conversion]], candidates: list[Candidate]
) -> list[Candidate]:
    summing: set[Candidate] = set()
    # One column is enough: a total row also holds averages and ratios.
    for cells, conversion in figures:
        if len(summing) < len(candidates):
            summing.update(_summing(cells, conversion, candidates))
    return sorted(summing)


def _summing(cells: Cells, conversion: Conversion, candidates: list[Candidate]) -> list[Candidate]:
    """The candidates that equal the sum of the rows above or below them, up to another candidate
    or an end of the table. Empty if the matches may be accidental."""
    figures, running = _running_totals(cells, conversion, candidates)
    sums = {total.sum for total in running}
    found, convincing, labels = [], 0, Counter(row.label for row in candidates)
    for place, (row, figure) in enumerate(zip(candidates, figures, strict=True), 1):
        here = running[place]
        # A total may come before its rows only if it is labelled.
        ends = (place - 1, 0, place + 1, -1) if row.label else (place - 1, 0)
        rows = max(_span(row, here, running[end], figure) for end in ends)
        # A nested group may start anywhere. A supplier's name repeats, and a group's does not.
        if row.label and labels[row.label] == 1:
            rows = max(rows, here.group)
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
    if not row.label:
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
    return bool(figure) and _span(row, here, top, figure) >= (1 if row.label else 2)


def _running_totals(
    cells: Cells, conversion: Conversion, candidates: list[Candidate]
) -> tuple[list[Decimal], list[_RunningTotal]]:
    """The candidates' figures, and the running total at the top, at each one and at the end."""
    places = {cells.spool.rows - row.from_end for row in candidates}
    total, count, nonzero = Decimal(0), 0, 0
    figures, running = [], [_RunningTotal(total, count, nonzero)]
    recent = deque([total], maxlen=_MOST_GROUPED)
    values = chain.from_iterable(conversion.convert(c).split(b"\0") for c in cells.chunks())
    for place, value in enumerate(values):
        if place in places:
            figures.append(Decimal(value.decode() or 0))
            start = total - figures[-1]
            group = next((n for n, sum in enumerate(reversed(recent)) if sum == start), 0)
            running.append(_RunningTotal(total, count, nonzero, group))
        elif value:
            if figure := Decimal(value.decode()):
                recent.append(total + figure)
            total, count, nonzero = total + figure, count + 1, nonzero + bool(figure)
    return figures, [*running, _RunningTotal(total, count, nonzero)]
