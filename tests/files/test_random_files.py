"""A random table, written in a random shape, comes back the same or is refused."""

import io
import os
import random
from datetime import date, timedelta
from decimal import Decimal

from macroportal.files.importing import Import
from macroportal.files.options import ImportOptions

CASES = int(os.environ.get("RANDOM_FILES", 300))

NAMES = {
    "text": ["Label", "Libellé", "Name", "Memo, free", "Text"],
    "code": ["Account", "Compte", "Ref"],
    "amount": ["Amount", "Débit", "Credit", "Net (EUR)", "x"],
    "date": ["Date", "Posted", "Échéance"],
}
WORDS = ["Rent", "Café crème", "Dupont, Jean", "a;b", "in|out", 'the "Relais"', "5% off", "l'été"]
TITLES = [
    "Trial balance",
    "Booked items only, without pending ones",
    "Acme, Inc., Paris",
    "Account:{0}Giro",
    "Balance:{0}1.000,00{0}EUR",
    '"EXTF"{0}700{0}21{0}"Stack"{0}9{0}{0}"XY"{0}{0}',
]
NUMBERS = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("\u00a0", ","), ("'", ".")]
NEGATIVES = ["-{}", "{}-", "({})"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]
DAMAGES = ["separator", "lost cell", "line break", "quote", "typo"]


def random_table(rng):
    kinds = rng.sample(["text", "amount", *rng.choices(list(NAMES), k=2)], k=4)[: rng.randint(2, 4)]
    kinds += ["amount"] * ("amount" not in kinds)
    names = {kind: rng.sample(choices, k=3) for kind, choices in NAMES.items()}

    def cell(kind, row):
        # The first rows have every cell, and a day that can be no month.
        if row > 3 and rng.random() < 0.1:
            return None
        if kind == "date":
            return date(2025, rng.randint(1, 12), 13) + timedelta(rng.randint(0, 300 * bool(row)))
        if kind == "amount":
            return Decimal(rng.randint(-(10 ** rng.randint(2, 9)), 10**7)).scaleb(-2)
        return rng.choice(WORDS) if kind == "text" else f"0{rng.randint(100, 999)}"

    rows = [[cell(kind, row) for kind in kinds] for row in range(rng.randint(4, 12))]
    return [names[kind].pop() for kind in kinds], [r for r in rows if r.count(None) < len(r) - 1]


def written(rng, names, rows, damage):
    delimiter, quote_all = rng.choice(",;\t|"), rng.random() < 0.3
    (thousands, mark), negative, day = map(rng.choice, (NUMBERS, NEGATIVES, DATES))

    def text(value):
        if isinstance(value, Decimal):
            digits = f"{abs(value):,f}".translate({ord(","): thousands, ord("."): mark})
            value = negative.format(digits) if value < 0 else digits
        value = value.strftime(day) if isinstance(value, date) else value or ""
        needs_quotes = quote_all or delimiter in value or '"' in value
        return '"' + value.replace('"', '""') + '"' if needs_quotes else value

    lines = [list(map(text, row)) for row in [names, *rows]]
    place = rng.randrange(1, len(lines))
    cells = lines[place]
    column = rng.randrange(len(cells))
    if damage == "separator":
        cells.insert(column, rng.choice(["2025", "March", ""]))
    elif damage == "lost cell":
        del cells[column]
    elif damage == "line break":
        cells[column] = "\n" + cells[column]
    elif damage == "quote":
        cells[column] = '"' + cells[column]
    elif damage == "typo":
        cells[next(n for n, v in enumerate(rows[0]) if isinstance(v, Decimal))] = "12O"
    titles = [title.format(delimiter) for title in rng.sample(TITLES, k=rng.choice([0, 0, 1, 2]))]
    titles += [""] * (bool(titles) and rng.random() < 0.5)
    content = "".join(f"{line}\n" for line in [*titles, *map(delimiter.join, lines)])
    content = content.replace("\n", rng.choice(["\n", "\r\n"]))
    return content.encode(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))


def outcomes(damaged):
    for seed in range(CASES):
        rng = random.Random(seed)
        names, rows = random_table(rng)
        content = written(rng, names, rows, rng.choice(DAMAGES) if damaged else None)
        seen = Import(io.BytesIO(content), "file", ImportOptions()).preview()
        expected = [tuple(None if cell is None else str(cell) for cell in row) for row in rows]
        is_same = ([column.name for column in seen.columns], seen.rows) == (names, expected)
        if damaged and "fewer cells" in str(seen.warnings):
            # A row that has lost a text after its last figure is one that a program may write.
            figures = [n for n, cell in enumerate(rows[0]) if not isinstance(cell, str)]
            is_same = [row[: figures[-1] + 1] for row in seen.rows] == [
                row[: figures[-1] + 1] for row in expected
            ]
        yield content, seen, is_same


def test_a_sound_file_is_read_right_with_no_option():
    wrong = [
        (content, str(seen.problem), seen.rows[:1])
        for content, seen, is_same in outcomes(damaged=False)
        if seen.problem or seen.warnings or not is_same
    ]
    assert wrong == []


def test_a_file_with_a_damaged_row_is_read_right_or_refused():
    wrong = [
        (content, str(seen.warnings))
        for content, seen, is_same in outcomes(damaged=True)
        if not (seen.problem or is_same)
    ]
    assert wrong == []
