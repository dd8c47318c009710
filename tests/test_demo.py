import openpyxl

from runs.demo import create_sales_demo
from tests.fixtures import Shop, text_of
from tests.steps.reports import warnings_of

LINES = """(
    select g.parent as region, date_trunc('month', sold_on)::date as month, country, category,
        product, quantity, quantity * price - coalesce(discount, 0) as revenue,
        quantity * (price - cost) - coalesce(discount, 0) as margin
    from sales join products using (sku) join geography g on g.member = country) lines"""


def test_the_demo_runs_and_its_figures_are_those_of_plain_sql(django_user_model):
    owner = django_user_model.objects.create_user("owner")
    project = create_sales_demo(owner)
    try:
        assert create_sales_demo(owner) == project
        check_figures(Shop(owner, project))
    finally:
        project.database.drop()


def check_figures(demo):
    assert demo.select("select count(*) from macroportal.members") == [(12,)]
    for name in ("close_the_year", "best_sellers"):
        run = demo.start(name)
        assert run.state == "succeeded", text_of(run.error)
        assert warnings_of(run) == ""

    def same(found, expected):
        assert sorted(demo.select(found)) == sorted(demo.select(expected)) != []

    same(
        "select region, month, country, category, units, revenue, margin from monthly_results",
        f"""select region, month, country, category, sum(quantity), sum(revenue), sum(margin)
        from {LINES} group by 1, 2, 3, 4""",
    )
    same(
        "select region, month, revenue from revenue_by_region",
        f"select region, month, sum(revenue) from {LINES} group by 1, 2",
    )
    same(
        "select member, revenue, margin from year_by_geography",
        f"""select coalesce(country, region, 'World'), sum(revenue), sum(margin)
        from {LINES} group by rollup (region, country)""",
    )
    same(
        "select product, units from best_sellers",
        f"select product, sum(quantity) from {LINES} group by 1 order by 2 desc, 1 limit 5",
    )
    with demo.documents.open("reports/sales_2026.xlsx") as file:
        workbook = openpyxl.load_workbook(file)
    assert workbook.sheetnames == ["Americas", "Asia Pacific", "Europe"]
    cells = [c for sheet in workbook for row in list(sheet.values)[1:] for c in row[-12:]]
    [(total,)] = demo.select(f"select sum(revenue) from {LINES}")
    assert f"{sum(cells):.2f}" == f"{total:.2f}"
