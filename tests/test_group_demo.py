"""The demo's group close and cost allocation, against the same sums in Python."""

from collections import Counter
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

import openpyxl
import pytest

from macroportal.projects.models import Project
from runs.demo import create_group_demo, trial_balances
from tests.fixtures import Shop, text_of
from tests.steps.reports import warnings_of
from workflows.models import Verdict, Workflow
from workflows.services import test_results

CENT = Decimal("0.01")


@pytest.fixture
def demo(django_user_model):
    owner = django_user_model.objects.create_user("owner")
    project = create_group_demo(owner)
    yield Shop(owner, project)
    for one in Project.objects.all():
        one.database.drop()


def run(demo, name, **options):
    ended = demo.start(name, **options)
    assert ended.state == "succeeded", text_of(ended.error)
    return ended


def sheets(demo, path):
    """Each sheet's rows under its title, with the header."""
    with demo.documents.open(path) as file:
        book = openpyxl.load_workbook(file, data_only=True)
    return {sheet.title: [[exact(c) for c in row] for row in sheet.values][2:] for sheet in book}


def exact(cell):
    return Decimal(str(cell)) if isinstance(cell, int | float) else cell


def translated(demo, entities):
    rates = demo.select("table rates order by valid_from")
    names = dict(demo.select("select account, line from mapping"))
    for entity in entities:
        for line in trial_balances.lines(entity, rates):
            _, rate = max((d, r) for c, d, r in rates if c == line.currency and d <= line.month)
            yield line, names[line.account], (line.amount * rate).quantize(CENT, ROUND_HALF_UP)


def check_pack(demo, entities):
    year, months, owed = Counter(), Counter(), Counter()
    for line, name, euros in translated(demo, entities):
        if line.account >= 6000:
            months[line.entity, name, line.month] -= euros
            for row in (name, "Operating profit"):
                year[row, line.entity] -= euros
                year[row, "Group"] -= euros
        elif line.partner:
            pair = (line.entity, line.partner)
            owed[pair if line.account == trial_balances.RECEIVABLE else pair[::-1]] -= euros
    pack = sheets(demo, "reports/pack_2026-06.xlsx")
    header, *rows = pack["Results"]
    cells = {(row[0], name): n for row in rows for name, n in zip(header[1:], row[1:], strict=True)}
    assert cells == dict(year)
    changes = [
        [entity, name, before, now, now - before, year[name, entity]]
        for (entity, name, month), now in months.items()
        if month == date(2026, 6, 30) and (before := months[entity, name, date(2026, 5, 31)])
    ]
    assert pack["Variances"][1:] == sorted(changes, key=lambda row: -abs(row[4]))[:10]
    apart = [[*pair, euros] for pair, euros in sorted(owed.items()) if abs(euros) > 1]
    assert [borrower for _, borrower, _ in apart] == ["Japan", "United Kingdom"]
    total = ["Total", None, sum(euros for *_, euros in apart)]
    assert [[*row[:2], row[4]] for row in pack["Intercompany"][1:]] == [*apart, total]


def test_the_group_close_needs_no_sql_and_takes_in_a_new_entity(demo):
    documents = {workflow.name: workflow.document for workflow in Workflow.objects.all()}
    assert documents["close_the_group"].steps_by_name["Translate"].project == "group-library"
    assert test_results.verdict(Workflow.objects.get(name="translate").latest) is Verdict.PASSED
    assert len(documents["close_the_group"].steps) <= 20
    assert not [text for d in documents.values() for s in d.steps for text in s.sql_texts]
    ended = run(demo, "close_the_group")
    warned = ended.steps.filter(detail__has_key="warnings")
    assert [step.name for step in warned] == ["Tie out intercompany"], warnings_of(ended)
    *inbox, new = trial_balances.ENTITIES
    check_pack(demo, inbox)
    with demo.documents.open(new.path) as file:
        demo.save_document("inbox/2026/ireland.csv", file.read())
    run(demo, "close_the_group", changed_only=True)
    check_pack(demo, [*inbox, new])


def test_the_allocation_loses_no_cent_and_solves_the_two_departments_equations(demo):
    assert warnings_of(run(demo, "allocate_costs")) == ""
    direct, drivers = Counter(), demo.select("table cost_drivers")
    for _, spread_by, amount in demo.select("table costs"):
        weights = {name: n for by, name, _, n in drivers if by == spread_by}
        for name, weight in weights.items():
            direct[name] += Fraction(amount) * weight / sum(weights.values())
    hours = demo.select("table service_hours")
    share = {
        (provider, name): Fraction(n, sum(row[3] for row in hours if row[0] == provider))
        for provider, name, _, n in hours
    }
    to_it, to_facilities = share["Facilities", "IT"], share["IT", "Facilities"]
    it = (direct["IT"] + to_it * direct["Facilities"]) / (1 - to_it * to_facilities)
    facilities = direct["Facilities"] + to_facilities * it
    header, *_, totals = sheets(demo, "reports/full_costs.xlsx")["Full costs"]
    assert header[1:] == ["Assembly", "Sales", "Warehouse", "Total"]
    assert totals[-1] == sum(amount for *_, amount in demo.select("table costs"))
    for name, found in zip(header[1:-1], totals[1:-1], strict=True):
        wanted = direct[name] + it * share["IT", name] + facilities * share["Facilities", name]
        # Each turn rounds its parts to cents.
        assert abs(Fraction(found) - wanted) < Fraction(10, 100)
