"""What the user is asked and told about totals and footers."""

from decimal import Decimal

from macroportal.files.cells.kinds import is_value
from macroportal.files.cells.numbers import MARKS, read_number
from macroportal.files.cells.rows import Findings, Row, shown
from macroportal.files.cells.spool import Cells
from macroportal.files.totals.candidates import LABEL
from macroportal.files.totals.finding import NUMERIC, Totals, closing_sum, figures_of
from macroportal.files.typing.conversions import Conversion
from macroportal.messages import Message


def ask_about(totals: Totals, findings: Findings) -> None:
    """Ask about the totals that add up. A label alone only gets a warning.

    The advice is never `footer_rows`, which would cut a row from a file that has no total.
    """
    options, summing, labelled = findings.settings, totals.summing, totals.labelled
    is_footer = len(summing) == 1 and summing[0].from_end <= totals.footer
    if options.totals == "keep" or (options.footer_rows == 0 and (is_footer or not summing)):
        return
    if not options.totals and (summing or totals.notes):
        # Reported first, since a total's label may also have caused a type error.
        findings.problems.insert(0, _question(totals))
    elif labelled and (options.totals or labelled[-1].from_end <= totals.footer):
        is_last = labelled[-1].from_end <= totals.footer
        (findings.warnings if is_last else findings.notes).append(
            Message(
                "Rows that are called totals but do not add up were kept: %(count)s, first on "
                "line %(line)s.",
                count=len(labelled),
                line=labelled[0].line,
            )
            if options.totals
            else Message(
                "Line %(line)s looks like a total, but does not add up, and was read as a row.",
                line=labelled[-1].line,
            )
        )


def _question(totals: Totals) -> Message:
    if not totals.summing:
        return Message(
            "The file ends with notes, from line %(line)s. Choose to skip total rows (totals), "
            "which leaves out such notes too.",
            line=totals.notes[0],
        )
    if len(totals.summing) == 1:
        return Message(
            "Line %(line)s is a total of other rows, which would count twice. Say whether to "
            "skip or keep the total rows (totals).",
            line=totals.summing[0].line,
        )
    return Message(
        "The file has totals among its rows: %(count)s, first on line %(line)s. Their figures "
        "would count twice. Say whether to skip or keep the total rows (totals).",
        count=len(totals.summing),
        line=totals.summing[0].line,
    )


def tell_skipped(totals: Totals, results: list[int], findings: Findings) -> None:
    if lines := [row.line for row in totals.summing]:
        findings.notes.append(
            Message(
                "Total rows skipped: %(count)s, on lines %(lines)s.",
                count=len(lines),
                lines=_listed(lines),
            )
        )
    if totals.notes:
        findings.notes.append(
            Message(
                "The notes that end the file were skipped, from line %(line)s.",
                line=totals.notes[0],
            )
        )
    if results:
        findings.warnings.append(
            Message(
                "These lines look worked out from the totals, as a gross profit is, and were kept: "
                "%(lines)s. Filter them out before you add the rows up.",
                lines=_listed(results),
            )
        )


def check_last_row(
    table: list[Cells], conversions: list[Conversion], totals: Totals, findings: Findings
) -> None:
    """A total that is not called one is neither skipped nor asked about, since a payment may be
    the sum of the invoices above it."""
    is_settled = findings.settings.totals == "keep" or findings.settings.footer_rows == 0
    if not (is_settled or totals.summing) and (line := closing_sum(table, conversions)):
        findings.warnings.append(
            Message(
                "Line %(line)s is the sum of the lines above it, and was kept. If it is a total, "
                "leave it out as a footer row (footer_rows), or its figures will count twice.",
                line=line,
            )
        )


def _listed(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:10])) + "…" * (len(lines) > 10)


def check_footer(
    table: list[Cells], conversions: list[Conversion], findings: Findings, *, is_asked: bool
) -> None:
    """A footer that was only remembered never takes a row of the table with it."""
    for line, row in findings.footer.items():
        texts = [cell for cell in row if cell.strip()]
        is_note = len(texts) == 1 < len(table) and not is_value(texts[0])
        is_labelled = line in findings.sum_lines or any(map(LABEL.search, texts))
        if not (is_note or is_labelled or _adds_up(row, table, conversions)):
            (findings.warnings if is_asked else findings.problems).append(
                Message(
                    "Line %(line)s, “%(row)s”, falls in the footer but is no total. Check the "
                    "number of footer rows (footer_rows). Skipping total rows (totals) leaves out "
                    "only totals.",
                    line=line,
                    row=shown(" ".join(texts)),
                )
            )
            return


def _adds_up(row: Row, table: list[Cells], conversions: list[Conversion]) -> bool:
    for cells, conversion in zip(table, conversions, strict=True):
        if conversion.type in NUMERIC and cells.position < len(row) and cells.spool.rows > 1:
            readings = filter(None, (read_number(row[cells.position], mark) for mark in MARKS))
            figures = {Decimal(value) for value, _ in readings} - {0}
            if figures and sum(figure for _, figure in figures_of(cells, conversion)) in figures:
                return True
    return False
