"""Limited tokens, and a table's Connect page. test_access.py tries each token on every URL."""

import base64
import csv
import html
import io
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from psycopg import sql

from macroportal.projects import services
from macroportal.projects.feeds import text_literal
from macroportal.projects.models import ApiToken, Project
from tests.clients import bearer, signed_in

LITERAL = r'"(?:[^"]|"")*"'
AWKWARD = 'a/b?#(lf) 100% "é" </textarea>'


def text_of(literal):
    """As the specification of Power Query's language reads it."""
    assert re.fullmatch(LITERAL, literal)

    def unescaped(found):
        return {'""': '"', "#(#)": "#"}.get(found[0]) or chr(int(found[1], 16))

    return re.sub(r'""|#\((.*?)(?:\)|$)', unescaped, literal[1:-1], flags=re.DOTALL)


def basic(secret):
    credentials = base64.b64encode(f"anyone:{secret}".encode()).decode()
    return Client(headers={"Authorization": f"Basic {credentials}"})


def connect(pages, table):
    """The address and the types that the page's Power Query text holds, and all of that text."""
    page = pages.get(reverse("table_connect", args=["sales", table])).text
    text = html.unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", page, re.DOTALL)[1])
    types = re.findall(rf"^ +{{({LITERAL}), ([\w. ]+)}}", text, re.MULTILINE)
    return text_of(re.search(LITERAL, text)[0]), {text_of(n): kind for n, kind in types}, text


@given(st.text(st.sampled_from('#(")\n\\,\u2028') | st.characters()))
def test_any_name_stays_text_in_power_query(name):
    assert text_of(text_literal(name)) == name
    assert text_literal(name).isprintable()


def test_the_text_reads_the_feed_with_each_columns_type(owner, project, pages, run_sql):
    columns = {
        AWKWARD: ("'=1+1'", "type text", "=1+1"),
        "code\nof two lines": ("'007'::varchar(3)", "type text", "007"),
        "count": ("1234::bigint", "Int64.Type", "1234"),
        "amount": ("1234.5::cents", "Currency.Type", "1234.50"),
        "rate": ("1.23456::numeric(8, 5)", "type number", "1.23456"),
        "any": ("1.234", "type number", "1.234"),
        "blank": ("null::float8", "type number", ""),
        "open": ("true", "type logical", "true"),
        "day": ("date '2026-02-01'", "type date", "2026-02-01"),
        "at": ("'2026-02-01 13:00'::timestamp(0)", "type datetime", "2026-02-01 13:00:00"),
        "zoned": ("timestamptz '2026-02-01 13:00Z'", "type datetimezone", "2026-02-01 13:00:00+00"),
        "list": ("array[1.5]::numeric(3, 1)[]", "type text", "{1.5}"),
    }
    cells = ", ".join(f"{c} as {sql.Identifier(n).as_string()}" for n, (c, _, _) in columns.items())
    table = sql.Identifier(AWKWARD).as_string()
    run_sql(f"create domain cents as numeric(12, 2); create table {table} as select {cells}")
    pages.cookies["django_language"] = "fr"
    address, types, text = connect(pages, AWKWARD)
    assert types == {name: kind for name, (_, kind, _) in columns.items()}
    assert '}, "en-US")' in text
    secret = services.create_token(owner, "feed", project="sales", read_only=True)[1]
    feed = basic(secret).get(address, headers={"Accept-Language": "fr"})
    [row] = csv.DictReader(io.StringIO(feed.getvalue().decode()))
    assert row == {name: cell for name, (_, _, cell) in columns.items()}


def test_a_feed_takes_a_token_as_its_password_and_refuses_other_columns(
    owner, project, pages, run_sql
):
    run_sql("create table t as select 1 as amount")
    address, (token, secret) = connect(pages, "t")[0], services.create_token(owner, "t", days=1)
    assert Client().get(address)["WWW-Authenticate"] == 'Basic realm="macroportal"'
    assert basic("owner's password").get(address).status_code == 401
    assert basic(secret).get("/api/v1/projects/sales/tables/t/rows/").status_code == 401
    run_sql("drop table t; create table t as select 2::bigint as amount")
    assert basic(secret).get(address).getvalue() == b"amount\n2\n"
    for changed in ("2.5 as amount", "2 as amount, 3 as added", "2 as renamed"):
        run_sql(f"drop table t; create table t as select {changed}")
        refused = basic(secret).get(address)
        assert (refused.status_code, "Copy its text again" in refused.text) == (409, True)
    assert basic(secret).get(connect(pages, "t")[0]).status_code == 200
    ApiToken.objects.filter(pk=token.pk).update(expires_at=timezone.now())
    assert "has expired" in basic(secret).get(address).json()["detail"]


def test_the_page_the_api_and_the_command_set_the_same_limits(project, pages, api):
    limits = {"name": "limited", "project": "sales", "read_only": True, "days": 30}
    pages.post("/account/tokens/new/", limits)
    made = api.post("/api/v1/tokens/", limits).json()
    call_command("token", "owner", project="sales", read_only=True, days=30, stdout=io.StringIO())
    tokens = ApiToken.objects.filter(project=project, read_only=True)
    assert [round((t.expires_at - t.created_at) / timedelta(1)) for t in tokens] == [30] * 3
    [seen] = bearer(made["token"]).get("/api/v1/projects/").json()["results"]
    assert (seen["slug"], seen["role"]) == ("sales", "viewer")
    assert made["token"] not in api.get("/api/v1/tokens/").text
    admin = signed_in(User.objects.create_superuser("root"))
    tokens.filter(pk=made["id"]).update(expires_at=timezone.now())
    expired = admin.get("/admin/projects/apitoken/?revoked=expired").context["cl"].result_list
    assert [token.pk for token in expired] == [made["id"]]
    assert "Expired" in pages.get("/account/").text


def test_a_mistaken_limit_makes_no_token(project, pages, api):
    before = ApiToken.objects.count()
    for mistake in ({"project": "other"}, {"project": ""}, {"days": 0}, {"readonly": True}):
        assert api.post("/api/v1/tokens/", {"name": "t", **mistake}).status_code == 400, mistake
    pages.post("/account/tokens/new/", {"name": "t", "project": "other"})
    for mistake in ({"project": "other"}, {"project": ""}, {"days": 0}, {"days": 10**9}):
        with pytest.raises(CommandError, match=r"not a member|lasts from 1"):
            call_command("token", "owner", **mistake)
    assert ApiToken.objects.count() == before


def test_a_token_ends_with_the_one_that_made_it_and_with_its_project(owner, project, api):
    first, secret = services.create_token(owner, "first")
    for name in ("second", "third"):
        secret = bearer(secret).post("/api/v1/tokens/", {"name": name}).json()["token"]
    assert api.delete(f"/api/v1/tokens/{first.pk}/").status_code == 204
    assert bearer(secret).get("/api/v1/projects/").status_code == 401
    secret = services.create_token(owner, "limited", project="sales")[1]
    Project.objects.filter(pk=project.pk).delete()
    assert bearer(secret).get("/api/v1/projects/").status_code == 401
