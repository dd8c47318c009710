"""The files that the demo's entities send: each month's movements, with debits positive."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from io import BytesIO, StringIO
from random import Random
from typing import NamedTuple, TypeAlias

from xlsxwriter import Workbook

# A currency, the day from which a rate holds, and that rate in euros.
Rates: TypeAlias = Sequence[tuple[str, date, Decimal]]

MONTH_ENDS = [date(2026, month + 1, 1) - timedelta(days=1) for month in range(1, 7)]
# Each account's usual amount, in hundredths of the entity's size.
ACCOUNTS = {7010: -68, 7060: -32, 6010: 41, 6410: 24, 6450: 8, 6130: 5, 6230: 4, 6810: 3}
BANK, RECEIVABLE, PAYABLE = 5120, 4511, 4512
PARENT = "France"
# In euros: invoices from the parent that an entity has not booked yet.
UNBOOKED = {("Japan", MONTH_ENDS[-1]): 4200, ("United Kingdom", MONTH_ENDS[-2]): 1250}


class Line(NamedTuple):
    entity: str
    currency: str
    month: date
    account: int
    partner: str
    amount: Decimal


@dataclass(frozen=True)
class Entity:
    name: str
    currency: str
    # A month's sales, in euros.
    size: int
    path: str
    style: Callable[["Entity", Sequence[Line]], bytes]


def _delimited(
    separator: str, marks: str, dates: str, encoding: str, entity: Entity, lines: Sequence[Line]
) -> bytes:
    """`marks` are those for thousands and for decimals."""
    writer = csv.writer(text := StringIO(), delimiter=separator)
    if separator == ";":
        writer.writerows([[f"Trial balance – {entity.name}"], []])
    writer.writerow(Line._fields)
    for line in lines:
        amount = f"{line.amount:,.2f}".translate(str.maketrans(",.", marks))
        writer.writerow([*line[:2], line.month.strftime(dates), *line[3:5], amount])
    return text.getvalue().encode(encoding)


def _workbook(entity: Entity, lines: Sequence[Line]) -> bytes:
    with Workbook(file := BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet(entity.name)
        for row, cells in enumerate([Line._fields, *lines]):
            sheet.write_row(row, 0, cells)
    return file.getvalue()


_FRENCH = partial(_delimited, ";", " ,", "%d/%m/%Y", "utf-8-sig")
_GERMAN = partial(_delimited, ";", ".,", "%d.%m.%Y", "cp1252")
_BRITISH = partial(_delimited, ",", ",.", "%d/%m/%Y", "utf-8")
_AMERICAN = partial(_delimited, ",", ",.", "%m/%d/%Y", "utf-8")
_SWISS = partial(_delimited, "\t", "'.", "%Y-%m-%d", "utf-16")

ENTITIES = [
    Entity(PARENT, "EUR", 1_400_000, "inbox/2026/france.csv", _FRENCH),
    Entity("Germany", "EUR", 900_000, "inbox/2026/germany.csv", _GERMAN),
    Entity("Japan", "JPY", 450_000, "inbox/2026/japan.xlsx", _workbook),
    Entity("Switzerland", "CHF", 300_000, "inbox/2026/switzerland.txt", _SWISS),
    Entity("United Kingdom", "GBP", 650_000, "inbox/2026/uk.csv", _BRITISH),
    Entity("United States", "USD", 1_100_000, "inbox/2026/usa.csv", _AMERICAN),
    # Not in the inbox, for the guide's reader to move there.
    Entity("Ireland", "EUR", 200_000, "new/ireland.csv", _BRITISH),
]


def lines(entity: Entity, rates: Rates) -> list[Line]:
    """`rates` are in order of date. The bank's movement makes each month balance."""
    random, found = Random(entity.name), []
    for month in MONTH_ENDS:
        rate = [r for code, day, r in rates if code == entity.currency and day <= month][-1]
        own = [
            (account, "", entity.size * share * random.randint(900, 1100) // 1000)
            for account, share in ACCOUNTS.items()
        ]
        own += [(account, name, 100 * euros) for account, name, euros in _fees(entity, month)]
        local = [(a, name, round(cents / rate / 100, 2)) for a, name, cents in own]
        local.append((BANK, "", -sum((amount for _, _, amount in local), Decimal())))
        found += [Line(entity.name, entity.currency, month, *line) for line in local]
    return found


def _fees(entity: Entity, month: date) -> Iterator[tuple[int, str, int]]:
    """The parent charges each entity in the inbox a hundredth of its size."""
    for other in ENTITIES[1:-1]:
        if entity.name == PARENT:
            yield RECEIVABLE, other.name, other.size // 100
        elif entity is other:
            yield PAYABLE, PARENT, UNBOOKED.get((entity.name, month), 0) - other.size // 100
