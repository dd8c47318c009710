"""Separating a file's table from its titles, empty rows and footer."""

from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from macroportal.files import limits
from macroportal.files.cells.formula_guard import unguard
from macroportal.files.cells.rows import NUMBER_CELL, Batch, Batches, Findings, Row, is_empty, shown
from macroportal.files.cells.spool import Cells, Spool, decode, encode
from macroportal.files.layout.header_questions import header_questions, is_assumed
from macroportal.files.layout.headers import find_header, name_columns, names_values
from macroportal.files.layout.row_widths import checked_widths
from macroportal.messages import Message, Problem


def spool_table(
    batches: Batches, spool: Spool, findings: Findings, skipped_lines: Collection[int]
) -> list[Cells]:
    """Put the table's rows in the spool, and return its named columns."""
    header, body = _split_header(batches, findings)
    findings.set_detected(no_header=False, trim=False, missing=[])
    if findings.settings.footer_rows:
        body = _without_footer(body, findings.settings.footer_rows, findings)
    if skipped_lines:
        body = (_without_lines(batch, skipped_lines) for batch in body)
    _spool_rows(checked_widths(body, header, findings), spool, findings)
    if not findings.settings.raw:
        header = [decode(unguard(encode(label.strip(" ")))) for label in header]
    labels = {n: label.replace(NUMBER_CELL, "").strip() for n, label in enumerate(header)}
    findings.labels = list(labels.values())
    # A column with neither a name nor a value is a margin or a trailing separator.
    positions = sorted(spool.filled | {n for n, label in labels.items() if label})
    names = name_columns({n: labels.get(n, "") for n in positions}, findings)
    return [Cells(name, spool, n) for name, n in zip(names, positions, strict=True)]


def _split_header(batches: Batches, findings: Findings) -> tuple[Row, Batches]:
    options = findings.settings
    lines, rows = next((b for b in batches if options.header_row or _has_text(b)), ((), []))
    for line, row in zip(lines, rows, strict=True):
        limits.check_width(len(row), line)
    if options.header_row and (not rows or is_empty(rows[0])):
        raise Problem(
            "Line %(line)s is empty, so it cannot be the header. Choose another (header_row).",
            line=options.header_row,
        )
    if not rows:
        raise Problem("The file holds no rows. Check that it is the right one.")
    if (index := findings.header) is None:
        index = 0 if options.header_row or options.no_header else find_header(rows)
    while is_empty(rows[index]):
        index += 1
    findings.set_detected(header_row=lines[index])
    if titles := [row for row in rows[:index] if not is_empty(row)]:
        findings.notes.append(
            Message(
                "The header is on line %(line)s. The lines above it were skipped, "
                "starting with “%(title)s”.",
                line=lines[index],
                title=shown(" ".join(titles[0]).strip()),
            )
        )
    if options.no_header:
        return [], chain([(lines[index:], rows[index:])], batches)
    # A row that has the names of known columns is the header.
    known = {*(options.types or ()), *findings.remembered.columns}
    if not options.header_row and known.isdisjoint(map(str.strip, rows[index])):
        assumed = is_assumed(rows, index)
        findings.problems += header_questions(lines, rows, index, assumed=assumed)
        if assumed:
            findings.notes.append(
                Message(
                    "Line %(line)s, “%(row)s”, is text like the rows below it, and was taken as "
                    "the header. If it is a row, say that there is no header (no_header).",
                    line=lines[index],
                    row=shown(", ".join(filter(str.strip, rows[index]))),
                )
            )
    body = chain([(lines[index + 1 :], rows[index + 1 :])], batches)
    return rows[index], _without_header(body, rows[index], findings)


def _without_header(batches: Batches, header: Row, findings: Findings) -> Batches:
    """A printed list repeats its header on each page."""
    repeats: list[int] = []
    for batch in batches:
        others = (row for row in batch[1] if row != header)
        if header in batch[1] and names_values([header, *others], 0):
            repeats += (found := [n for n, row in zip(*batch, strict=True) if row == header])
            yield _without_lines(batch, set(found))
        else:
            yield batch
    if repeats:
        findings.notes.append(
            Message("Repeats of the header were skipped, first on line %(line)s.", line=repeats[0])
        )


def _has_text(batch: Batch) -> bool:
    return not all(map(is_empty, batch[1]))


def _without_footer(batches: Batches, count: int, findings: Findings) -> Batches:
    held: deque[tuple[int, Row]] = deque()
    for lines, rows in batches:
        held.extend(pair for pair in zip(lines, rows, strict=True) if not is_empty(pair[1]))
        ready = [held.popleft() for _ in range(len(held) - count)]
        yield [line for line, _ in ready], [row for _, row in ready]
    findings.footer = dict(held)
    if held:
        line, row = held[0]
        findings.notes.append(
            Message(
                "Footer rows left out: %(count)s, starting on line %(line)s with “%(row)s”.",
                count=len(held),
                line=line,
                row=shown(" ".join(row).strip()),
            )
        )


def _without_lines(batch: Batch, skipped: Collection[int]) -> Batch:
    kept = [pair for pair in zip(*batch, strict=True) if pair[0] not in skipped]
    return [line for line, _ in kept], [row for _, row in kept]


def _spool_rows(batches: Batches, spool: Spool, findings: Findings) -> None:
    missing = {text.strip() for text in findings.settings.missing or ()}
    empty = 0
    for lines, rows in batches:
        if not rows:
            continue
        columns: list[Sequence[str]] = list(zip_longest(*rows, fillvalue=""))
        if not columns or not all(map(str.strip, columns[0])):
            kept = [index for index, row in enumerate(rows) if not is_empty(row)]
            empty += len(rows) - len(kept)
            if not kept:
                continue
            if len(kept) < len(rows):
                lines, rows = [lines[index] for index in kept], [rows[index] for index in kept]
                columns = list(zip_longest(*rows, fillvalue=""))
        if findings.settings.trim:
            columns = [list(map(str.strip, cells)) for cells in columns]
        if missing:
            columns = [
                ["" if cell.strip().lstrip(NUMBER_CELL) in missing else cell for cell in cells]
                for cells in columns
            ]
        spool.add(lines, columns)
    spool.flush()
    if empty:
        findings.notes.append(Message("Empty rows skipped: %(count)s.", count=empty))
