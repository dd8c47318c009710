from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import connection
from django.http import Http404
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone, translation
from hypothesis import given
from hypothesis import strategies as st
from rest_framework.exceptions import ValidationError

from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.web.errors import api_exception_handler
from macroportal.web.notation import standard
from macroportal.web.templatetags.web import duration, local
from tests.clients import HTMX


@given(st.decimals(-(10**25), 10**25, places=3) | st.dates(), st.sampled_from(["en", "fr"]))
def test_a_value_typed_as_it_is_shown_reads_back_the_same(value, language):
    with translation.override(language):
        assert standard(local(value)) == (
            f"{value:f}" if isinstance(value, Decimal) else str(value)
        )


def test_durations_never_show_sixty_seconds():
    lengths = [0.004, 0.9996, 59.97, 119.6, timedelta(hours=2, minutes=5)]
    expected = ["4 ms", "1.0 s", "1 min 00 s", "2 min 00 s", "2 h 05 min"]
    assert list(map(duration, lengths)) == expected


def test_nested_validation_errors_get_dotted_paths():
    error = ValidationError({"steps": [{}, {"target": ["Needed."]}], "non_field_errors": ["No."]})
    assert api_exception_handler(error, {}).data["errors"] == [
        {"path": "steps.1.target", "message": "Needed."},
        {"path": "", "message": "No."},
    ]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param('{"name": "a\\u0000"}', id="NUL"),
        pytest.param('{"name": "a", "\\ud800": 1}', id="surrogate"),
        pytest.param('{"name": NaN}', id="NaN"),
        pytest.param('{"name": 1e999999999}', id="exponent"),
        pytest.param("[" * 100_000, id="nesting"),
        pytest.param('{"name": "a"}' + " " * 6_000_000, id="size"),
        pytest.param(b"\xff", id="encoding"),
        pytest.param("[]", id="list"),
    ],
)
def test_a_bad_body_gets_a_400_with_errors(body, api):
    answer = api.post("/api/v1/projects/", body, content_type="application/json")
    assert answer.status_code == 400
    assert answer.json()["errors"]


def test_a_limit_out_of_range_is_refused_and_not_cut(api):
    assert api.get("/api/v1/projects/?limit=10001").json()["errors"][0]["path"] == "limit"
    assert api.get("/api/v1/projects/?limit=10000").status_code == 200


def test_a_method_that_an_endpoint_lacks_gets_a_405(api):
    assert api.options("/api/v1/projects/").status_code == 405


def test_an_unknown_api_path_answers_in_json(db):
    answer = Client(enforce_csrf_checks=True).post("/api/v1/nothing/")
    assert (answer.status_code, list(answer.json())) == (404, ["detail"])


def test_a_problem_that_escapes_a_view_is_shown(project, pages):
    url = "/projects/sales/documents/?folder=.."
    assert "is not a path inside the project" in pages.get(url).text
    answer = pages.get(url, headers=HTMX)
    assert answer.status_code == 400
    assert "is not a path inside the project" in answer["HX-Trigger"]


def test_a_stale_form_gets_the_products_own_page(db):
    answer = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert answer.status_code == 403
    assert "The form has expired" in answer.text


def test_one_address_gives_the_page_or_its_fragment(pages):
    whole, part = pages.get("/"), pages.get("/", headers={**HTMX, "HX-Target": "listing"})
    assert "script-src 'self';" in whole["Content-Security-Policy"]
    assert part.text.strip().startswith('<div id="listing"')
    assert part.text in whole.text
    assert "HX-Request" in part["Vary"]


def test_a_list_takes_no_more_queries_as_it_grows(owner, project, pages):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            pages.get("/projects/sales/members/")
        return len(captured)

    few = queries()
    for number in range(5):
        user = User.objects.create_user(f"user{number}")
        services.set_member(owner, project, user.username, "viewer")
    assert queries() == few


def test_a_sign_in_that_has_expired_opens_no_further_page(pages):
    assert pages.get("/").status_code == 200
    Session.objects.update(expire_date=timezone.now() - timedelta(hours=1))
    assert pages.get("/").status_code == 302


def test_each_request_reads_the_member_s_role_anew(owner, project):
    assert get_project(owner, project.slug).role == "owner"
    project.members.update(role="viewer")
    assert get_project(owner, project.slug).role == "viewer"
    project.members.all().delete()
    with pytest.raises(Http404):
        get_project(owner, project.slug)
