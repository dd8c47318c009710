"""Window, the join on a date, Allocate and Compare, against plain Python on random tables.

Each table holds many small cases, told apart by a key, so that one run tries them all.
"""

import random
from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.steps.builders import step, wrapped
from tests.steps.reports import warnings_of
from tests.steps.tables import load

CASES = 150
DAYS = [date(2025, 12, 31), *(date(2026, month, day) for month in (1, 2, 4) for day in (1, 28))]
SIZES = pytest.mark.parametrize("cases", [CASES, 0], ids=["full", "empty"])


def money(rng):
    small, large = rng.randint(-5, 5), rng.randint(-(10**17), 10**17)
    return rng.choice([None, *(Decimal(cents).scaleb(-2) for cents in (small, small * 100, large))])


def groups(cases):
    return [None, *map(str, range(cases))] if cases else []


def blanks_last(*values):
    return [(value is None, value) for value in values]


def total(values):
    return sum(filled) if (filled := [value for value in values if value is not None]) else None


def by_first(rows):
    found = defaultdict(list)
    for row in rows:
        found[row[0]].append(row)
    return found


def window(*computed, **fields):
    listed = [
        {"name": f"c{place}", "function": function, "column": column, "period": period}
        for place, (function, column, period) in enumerate(
            (*one, None, None)[:3] for one in computed
        )
    ]
    fields = {"group_by": ["g"], "sort": [{"column": "day"}], "target": "out"} | fields
    return step("window", fields["target"], source="t", computed=listed, **fields)


@SIZES
def test_sums_and_places_treat_tied_rows_alike_in_any_order(shop, cases):
    rng = random.Random(1)
    rows = [
        (g, rng.choice([None, *DAYS[:3]]), money(rng))
        for g in groups(cases)
        for _ in range(rng.randint(1, 6))
    ]
    expected, shares = [], []
    for own in by_first(rows).values():
        own.sort(key=lambda row: blanks_last(*row[1:]))
        whole = total(row[2] for row in own)
        for number, row in enumerate(own, 1):
            running = total(o[2] for o in own if blanks_last(o[1]) <= blanks_last(row[1]))
            rank = 1 + sum(blanks_last(o[1]) < blanks_last(row[1]) for o in own)
            expected.append((*row, running, whole, rank, number))
    functions = ("running_sum", "amount"), ("total", "amount"), ("rank",), ("row_number",)
    steps = [
        window(*functions),
        window(*functions, top=2, target="top"),
        window(("total", "amount"), ("share", "amount"), sort=[], target="shares"),
    ]
    for made in (steps, [wrapped(shop, steps, ["t"], ["out", "top", "shares"])]):
        load(shop, rng, "t", "g text, day date, amount numeric", rows)
        shop.run(*made)
        assert Counter(shop.rows("out")) == Counter(expected)
        assert Counter(shop.rows("top")) == Counter(row for row in expected if row[-1] <= 2)
        shares = shop.rows("shares")
    assert len(shares) == len(rows)
    for _, _, amount, whole, share in shares:
        assert share == (pytest.approx(amount / whole) if amount is not None and whole else None)


@SIZES
@pytest.mark.parametrize("order", ["ascending", "descending"])
def test_neighbours_skip_no_month_and_blanks_are_filled_down(shop, cases, order):
    rng = random.Random(2)
    months = [
        None,
        date(2025, 12, 31),
        *(date(2026, m, 28) for m in (1, 2, 3, 4)),
        date(2027, 2, 1),
    ]
    rows = [(g, day, money(rng)) for g in groups(cases) for day in rng.sample(months, 4)]
    expected = []
    for own in by_first(rows).values():
        dated = sorted((row for row in own if row[1]), key=lambda row: row[1])
        own = dated[:: 1 if order == "ascending" else -1] + [row for row in own if not row[1]]
        by_month = {day.year * 12 + day.month: amount for _, day, amount in dated}
        amounts, last = [None, *(row[2] for row in own), None], None
        for place, row in enumerate(own):
            month = row[1].year * 12 + row[1].month if row[1] else 0
            last = last if row[2] is None else row[2]
            months_around = by_month.get(month - 1), by_month.get(month + 1)
            expected.append((*row, amounts[place], amounts[place + 2], *months_around, last))
    load(shop, rng, "t", "g text, day date, amount numeric", rows)
    both = [(name, "amount", period) for period in (None, "month") for name in ("previous", "next")]
    shop.run(window(*both, ("fill_down", "amount"), sort=[{"column": "day", "order": order}]))
    assert Counter(shop.rows("out")) == Counter(expected)


@pytest.mark.parametrize(
    "sizes", [(CASES, CASES), (0, 5), (5, 0)], ids=["full", "no left", "no right"]
)
def test_a_join_on_a_date_takes_the_latest_row_on_or_before_it(shop, sizes):
    rng = random.Random(3)
    lefts = [(g, rng.choice([None, *DAYS])) for g in groups(sizes[0]) for _ in range(4)]
    rights = [
        (g, since, rng.randint(1, 10**6))
        for g in groups(sizes[1])
        for since in rng.sample([None, *DAYS], rng.randint(0 if g else 3, 4))
    ]
    load(shop, rng, "a", "g text, day date", lefts)
    load(shop, rng, "b", "g varchar(5), since date, rate integer", rights)
    common = {"left": "a", "right": "b", "keys": [{"left": "g", "right": "g"}]}
    common |= {"as_of": {"left": "day", "right": "since"}, "on_unmatched": "warn"}
    for blanks_match in (False, True):
        expected = []
        for g, day in lefts:
            own = [r[1:] for r in rights if r[0] == g and (g or blanks_match) and r[1] and day]
            expected.append((g, day, *max((r for r in own if r[0] <= day), default=(None, None))))
        unmatched = [row[:2] for row in expected if row[2] is None]
        steps = [
            step("join", kind, kind=kind, target=kind, null_keys_match=blanks_match, **common)
            for kind in ("left", "inner", "anti")
        ]
        run = shop.run(*steps)
        assert Counter(shop.rows("left")) == Counter(expected)
        assert Counter(shop.rows("inner")) == Counter(row for row in expected if row[2])
        assert Counter(shop.rows("anti")) == Counter(unmatched)
        assert warnings_of(run).count(f"in force: {len(unmatched)},") == (3 if unmatched else 0)


def split(amount, weights):
    """In cents, by the largest remainders."""
    units = abs(int(amount * 100))
    exact = [Fraction(units) * Fraction(weight) / Fraction(sum(weights)) for weight in weights]
    lucky = sorted(range(len(exact)), key=lambda place: -(exact[place] % 1))
    lucky = lucky[: units - sum(map(int, exact))]
    sign = -1 if amount < 0 else 1
    return [Decimal(sign * (int(e) + (p in lucky))).scaleb(-2) for p, e in enumerate(exact)]


@SIZES
def test_parts_add_up_are_within_a_cent_and_ignore_the_order_of_rows(shop, cases):
    rng = random.Random(4)
    weights = [None, 0, 1, 1, 1, 3, Decimal("0.000001"), Decimal("33.33"), 10**15]
    costs = [(g, line, money(rng)) for g in groups(cases) for line in range(3)]
    drivers = [
        (g, rng.choice(weights), receiver)
        for g in groups(cases)
        for receiver in ["a", "B", "c", "D", "é", "f"][: rng.randint(0, 6)]
    ]
    allocate = step(
        "allocate",
        **{"source": "costs", "amount": "amount", "drivers": "drivers", "weight": "weight"},
        **{"keys": [{"left": "g", "right": "g"}], "unallocated": "rest", "target": "out"},
    )
    results = []
    for made in (allocate, wrapped(shop, [allocate], ["costs", "drivers"], ["out", "rest"])):
        load(shop, rng, "costs", "g text, line integer, amount numeric(20, 2)", costs)
        load(shop, rng, "drivers", "g text, weight numeric, receiver text", drivers)
        shop.run(made)
        results.append((shop.rows("out"), shop.rows("rest")))
    assert results[0] == results[1]
    parts = {(g, line, receiver): rest for g, line, _, _, receiver, *rest in results[0][0]}
    left_over = []
    for g, line, amount in costs:
        own = [(receiver, w or 0) for key, w, receiver in drivers if g and key == g]
        whole = sum(weight for _, weight in own)
        if not whole:
            left_over.append((g, line, amount))
            continue
        shares, found = zip(*(parts.pop((g, line, receiver)) for receiver, _ in own), strict=True)
        assert list(shares) == [pytest.approx(Decimal(weight) / whole) for _, weight in own]
        if amount is None:
            assert set(found) == {None}
            continue
        assert sum(found) == amount
        for part, (_, weight) in zip(found, own, strict=True):
            exact = Fraction(amount) * Fraction(weight) / Fraction(whole)
            assert abs(Fraction(part) - exact) < Fraction(1, 100)
        assert list(found) == split(amount, [weight for _, weight in own])
    assert not parts
    assert Counter(results[0][1]) == Counter(left_over)


@pytest.mark.parametrize("sizes", [(CASES, CASES), (0, 5), (0, 0)], ids=["full", "one", "empty"])
def test_a_comparison_lists_what_is_on_one_side_or_past_the_tolerance(shop, sizes):
    rng, tolerance = random.Random(5), Decimal("0.01")
    amounts = [None, *map(Decimal, ("0", "1", "1.00", "1.01", "1.02", "-1"))]
    left, right = (
        {
            (g, n): (rng.choice(amounts), rng.choice([None, True, True, True]))
            for g in groups(size)
            for n in rng.sample([None, 1, 2], 2)
        }
        for size in sizes
    )
    expected = []
    for key in left.keys() | right.keys():
        (a, flag_a), (b, flag_b) = (side.get(key, (None, None)) for side in (left, right))
        agree = flag_a == flag_b and (a == b or (None not in (a, b) and abs(a - b) <= tolerance))
        finding = "only_left" if key not in right else "only_right" if key not in left else None
        if finding or not agree:
            expected.append(
                (*key, finding or "different", a, b, (b or 0) - (a or 0), flag_a, flag_b)
            )
    for name, side, kind in (("a", left, "integer"), ("b", right, "numeric")):
        rows = [(*key, *values) for key, values in side.items()]
        load(shop, rng, name, f"g text, n {kind}, amount numeric, flag boolean", rows)
    common = {"left": "a", "right": "b", "tolerance": 0.01}
    steps = [
        step("compare", keys=["g", "n"], target="out", **common),
        step("compare", "totals", columns=["amount"], target="totals", **common),
    ]
    shop.run(wrapped(shop, steps, ["a", "b"], ["out", "totals"]))
    assert Counter(shop.rows("out")) == Counter(expected)
    a, b = (total(amount for amount, _ in side.values()) or 0 for side in (left, right))
    assert shop.rows("totals") == [("different", a, b, b - a)] * (abs(b - a) > tolerance)
