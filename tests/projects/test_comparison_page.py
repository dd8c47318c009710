from django.urls import reverse

from macroportal.projects.services import create_token
from tests.reader import Reader


def test_any_two_tables_are_compared_on_a_page_and_in_the_api(shop):
    reader = Reader(shop)
    shop.sql(
        """create table a (id, amount, note) as values (1, 1.00, 'x'), (2, 2.00, 'x'), (3, 3, 'x');
        create table b (id, amount, note) as values (1, 1.01, 'y'), (2, 2.50, 'y'), (4, 4, 'y')"""
    )
    asked = "?left=a&right=b&key=id&column=amount&tolerance="
    page = reverse("table_compare", args=[reader.slug]) + asked
    said = reader.text(f"{page}0,01&notation=fr")
    assert "Rows only in “a”: 1. Only in “b”: 1. With changed values: 1." in said
    assert "2.00 → 2.50" in said
    assert "cannot be negative" in reader.text(f"{page}-1")
    assert "“gone” does not exist" in reader.text(page.replace("=b", "=gone"))
    headers = {"Authorization": f"Bearer {create_token(shop.user, 'test')[1]}"}
    address = reverse("api_comparison", args=[reader.slug]) + asked
    found = reader.client.get(f"{address}0.01", headers=headers).json()
    assert [row["change"] for row in found["results"]] == ["changed", "removed", "added"]
