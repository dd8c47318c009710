"""Each URL follows its rule in access_rules.py."""

import re
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from unittest import mock
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve, reverse
from django.utils import timezone

from macroportal.connections.services import save_connection
from macroportal.messages import Conflict
from macroportal.outside.address import Address
from macroportal.outside.database import OutsideDatabase
from macroportal.projects import services
from macroportal.projects.access import as_administrator
from macroportal.projects.documents import Documents
from macroportal.projects.services.snapshots import take_snapshot
from macroportal.warehouse.database import ProjectDatabase
from macroportal.warehouse.sql.values import Value
from runs.services import macro_tests, schedules, starting
from tests.access_rules import (
    ADMINISTRATOR,
    ANYONE,
    EDITOR,
    NOBODY,
    OWNER,
    PEOPLE,
    ROUTES,
    RULE_OF,
    USER,
    VIEWER,
    may,
    routes,
)
from tests.clients import signed_in
from tests.controls import Controls
from tests.fixtures import Shop, call, fan_out, sales_test, script, total_macro
from tests.sharing.parts import without_database
from workflows.services.sharing import owners

WRITES = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "(?!django_session|axes_|projects_apitoken)')


def methods_of(url):
    if view := getattr(resolve(unquote(urlsplit(url).path)).func, "cls", None):
        return [m for m in ("get", "post", "put", "patch", "delete") if hasattr(view, m)]
    return ["get", "post"]


class World:
    """A project with one of everything, and a client for each kind of person."""

    def __init__(self, shop):
        self.shop = shop
        self.users = {OWNER: shop.user}
        for person in (USER, VIEWER, EDITOR):
            self.users[person] = User.objects.create_user(person)
        self.users[ADMINISTRATOR] = User.objects.create_superuser(ADMINISTRATOR)
        address = Address.parse("postgresql://reader@erp.invalid/ledger")
        save_connection(as_administrator(self.users[ADMINISTRATOR]), "erp", address, [shop.project])
        for role in (VIEWER, EDITOR):
            services.set_member(shop.user, shop.project, role, role)
        self.tokens = {p: services.create_token(user, "test") for p, user in self.users.items()}
        services.set_variable(shop.user, shop.project, "rate", Value.from_json(2))
        load = {"name": "load", "type": "load_dimension", "dimension": "Geography"}
        load |= {"source": "regions", "levels": ["region"]}
        shop.fail(load, script("wrong", "select 1 / 0"))
        shop.put(total_macro() | {"tests": [sales_test(total=1)]})
        macro_tests.run_waiting(str(shop.project.pk))
        library = without_database("librarian", "Library", "library")
        library.put(total_macro())
        owners.share(library.user, library.project.workflows.get(), everyone=True)
        self.run = shop.run(call(), fan_out(), variables={"rate": 1})
        shop.put(
            {"name": "graph", "type": "advanced", "steps": [call(project="library", revision=1)]}
        )
        main = shop.project.workflows.get(name="main")
        self.schedule = schedules.create(shop.user, main, schedules.Settings("0 6 * * *", "UTC"))
        starting.start(shop.user, main)
        self.replenish()

    def replenish(self):
        """What a rollback does not bring back."""
        self.shop.sql("create table if not exists one as select 1 as n")
        with suppress(Conflict):
            take_snapshot(self.shop.user, self.shop.project, "one", "kept")
        self.shop.save_document("a.csv", b"n\n1\n")

    def client(self, person, api=False):
        if person == ANYONE:
            return Client()
        if api:
            return Client(headers={"Authorization": f"Bearer {self.tokens[person][1]}"})
        return signed_in(self.users[person])

    def url(self, name, person=OWNER, **instead):
        kinds = {"table": "one", "dimension": "Geography", "workflow_variable": "main"}
        kinds |= {
            "variable": "rate",
            "macro_test|test_run|ports|demote|shar": "total",
            "to_macro": "graph",
        }
        first_call = self.run.calls.first().id
        real = {
            "slug": self.shop.project.slug,
            "name": next((value for kind, value in kinds.items() if re.search(kind, name)), "main"),
            "id": self.schedule.pk if "schedule" in name else self.run.id,
            "pk": self.schedule.pk,
            "call_id": first_call,
            "run_id": first_call.hex,
            "step_id": self.run.steps.first().id,
            **{"step": "once", "type": "sql", "key": "rate", "number": 1},
            **{"source": "library", "macro": "total", "test": "two sales"},
            **{"uidb64": "MQ", "token": "expired"},
            **{"username": VIEWER, "path": "a.csv", "snapshot": "kept", **instead},
        }
        if name in ("token_revoke", "api_token"):
            real["pk"] = real["id"] = self.tokens.get(person, self.tokens[OWNER])[0].pk
        if "connection" in name:
            real["name"] = "erp"
        url = reverse(name, kwargs={argument: real[argument] for argument in ROUTES[name]})
        return f"{url}?path=a.csv" if name.startswith("document_") else url

    def send(self, client, method, url):
        """The response, and whether the request wrote anything. What it wrote is undone."""
        with undone(), CaptureQueriesContext(connection) as queries:
            # A preview is of some type of step, or of nothing that could be found.
            fields = [{"type": "sql"}] if url.endswith("/preview/") else []
            response = getattr(client, method)(url, *fields)
            if response.streaming:
                response.getvalue()
        wrote = any(WRITES.match(query["sql"]) for query in queries)
        if wrote:
            self.replenish()
        return response, wrote


@contextmanager
def undone():
    with (
        mock.patch.object(ProjectDatabase, "drop"),
        mock.patch.object(Documents, "delete_all"),
        mock.patch.object(OutsideDatabase, "opened", side_effect=Conflict("It is not there.")),
        transaction.atomic(),
    ):
        yield
        transaction.set_rollback(True)


@pytest.fixture
def world(shop):
    return World(shop)


def outcome(response):
    if response.get("Location", "").startswith("/sign-in/?next="):
        return "sign in"
    status = response.status_code
    # Empty input is often invalid, which only someone who may give it is told.
    return status if status in (401, 403, 404, 405, 500) else "allowed"


def expected(person, name, method):
    if may(person, name, method):
        return "allowed"
    if person == ANYONE and ANYONE not in RULE_OF[name]:
        return 401 if name.startswith("api_") else "sign in"
    if RULE_OF[name][method != "get"] is NOBODY:
        return 405
    is_outsider = person in (USER, ADMINISTRATOR)
    return 404 if is_outsider and ADMINISTRATOR not in RULE_OF[name] else 403


@dataclass(frozen=True)
class Limited:
    """A token of somebody who has this role here, owns another project, and is an administrator."""

    project: str | None = None
    read_only: bool = False
    days: int | None = None
    role: str = OWNER

    def expected(self, name, method):
        needed = RULE_OF[name][method != "get"]
        if self.days and self.days < 0:
            return 401
        if "token" in name or (self.read_only and method != "get"):
            return 403
        if needed == ADMINISTRATOR or (needed == USER and method != "get"):
            return 403 if self.project or self.read_only else "allowed"
        if self.project == "other":
            return expected(USER, name, method)
        return expected(VIEWER if self.read_only else self.role, name, method)

    def client(self, world, other):
        user = world.users[self.role]
        User.objects.filter(pk=user.pk).update(is_superuser=True)
        slug = {"own": world.shop.project.slug, "other": other.slug}.get(self.project)
        token, secret = services.create_token(user, "t", project=slug, read_only=self.read_only)
        token.expires_at = self.days and timezone.now() + timedelta(self.days)
        token.save()
        return Client(headers={"Authorization": f"Bearer {secret}"})


def test_every_url_has_a_rule():
    assert set(ROUTES) == set(RULE_OF)


@pytest.mark.parametrize(
    "person",
    [
        p if p == VIEWER else pytest.param(p, marks=pytest.mark.slow)
        for p in (*PEOPLE, ADMINISTRATOR)
    ],
)
def test_each_url_follows_its_rule(world, person):
    pages, api, faults = world.client(person), world.client(person, api=True), []
    for name in ROUTES.keys() & RULE_OF.keys():
        url = world.url(name, person)
        for method in methods_of(url):
            client = api if url.startswith("/api/") else pages
            if name == "sign_out":
                client = world.client(person)
            response, wrote = world.send(client, method, url)
            if outcome(response) != (wanted := expected(person, name, method)):
                faults.append(f"{method} {name}: {outcome(response)}, not {wanted}")
            may_write = person in (EDITOR, OWNER, ADMINISTRATOR) or "token" in name
            if wrote and (method == "get" or wanted != "allowed" or not may_write):
                faults.append(f"{method} {name} changed something")
    assert sorted(faults) == []


@pytest.mark.parametrize(
    "kinds",
    [
        [Limited("own", read_only=True, days=1)],
        pytest.param(
            [
                Limited("own"),
                Limited("other"),
                Limited(read_only=True),
                Limited(days=1),
                Limited(days=-1),
                Limited("own", role=VIEWER),
                Limited("own", role=EDITOR, days=1),
                Limited("own", read_only=True, days=-1),
                Limited("other", read_only=True),
            ],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_each_url_keeps_a_token_within_its_limits(world, kinds):
    other, faults = without_database("stranger", "Elsewhere", "elsewhere"), []
    for role in (VIEWER, EDITOR, OWNER):
        services.set_member(other.user, other.project, world.users[role].username, OWNER)
    total = world.shop.project.workflows.get(name="total")
    owners.share(world.shop.user, total, [other.project.slug])
    for kind in kinds:
        client = kind.client(world, other.project)
        unknown = {"own": "elsewhere", "other": f'"{world.shop.project.slug}"'}.get(kind.project)
        for name in RULE_OF:
            url = world.url(name, kind.role)
            rule = kind.expected if url.startswith("/api/") else partial(expected, ANYONE)
            for method in methods_of(url):
                response, wrote = world.send(client, method, url)
                if outcome(response) != (wanted := rule(name, method)):
                    faults.append(f"{kind} {method} {name}: {outcome(response)}, not {wanted}")
                if wrote and (wanted != "allowed" or kind.read_only):
                    faults.append(f"{kind} {method} {name} changed something")
                if unknown and not response.streaming and unknown in response.text.lower():
                    faults.append(f"{kind} {method} {name} names another project")
    assert sorted(faults) == []


@pytest.mark.slow
def test_no_url_opens_as_a_fragment(world):
    client, fragments = world.client(OWNER), []
    for name in ROUTES:
        if not name.startswith("api_") and may(OWNER, name, "get"):
            response = client.get(world.url(name), follow=True)
            is_html = not response.streaming and "html" in response["Content-Type"]
            if is_html and not response.text.lstrip().lower().startswith("<!doctype html>"):
                fragments.append(name)
    assert fragments == []


def test_a_sign_in_does_not_open_the_api_nor_a_token_the_pages(world):
    assert outcome(world.client(OWNER).get(world.url("api_project"))) == 401
    assert outcome(world.client(OWNER, api=True).get(world.url("table_list"))) == "sign in"


@pytest.mark.parametrize("person", [ANYONE, OWNER])
def test_the_admin_is_for_administrators_alone(world, person):
    User.objects.update(is_staff=True)
    client = world.client(person)
    real = {"app_label": "auth", "content_type_id": 1}
    named = [route for route in routes() if re.fullmatch(r"admin:\w+", route[0])]
    urls = [reverse(name, kwargs={a: real.get(a, 1) for a in args}) for name, args in named]
    for url in [*urls, "/admin/auth/user/1/", "/admin/nothing"]:
        for method in ("get", "post"):
            response = getattr(client, method)(url, follow=True)
            assert outcome(response) == 403 or response.request["PATH_INFO"] == "/sign-in/", url


@pytest.mark.slow
def test_what_one_project_holds_is_not_found_through_another(world):
    twin = Shop(world.shop.user, services.create_project(world.shop.user, "Twin"))
    pages, api = world.client(OWNER), world.client(OWNER, api=True)

    def reached(arguments):
        for name in [n for n in RULE_OF if "slug" in ROUTES[n] and arguments & set(ROUTES[n])]:
            url = world.url(name, slug=twin.project.slug)
            for method in methods_of(url):
                # A PUT by name makes the other project its own.
                if may(OWNER, name, method) and (method != "put" or "id" in ROUTES[name]):
                    client = api if url.startswith("/api/") else pages
                    if outcome(world.send(client, method, url)[0]) != 404:
                        yield method, name

    try:
        assert list(reached({"name", "username", "path"})) == []
        twin.put(total_macro())
        twin.put({"name": "main"})
        assert list(reached({"id", "pk"})) == []
        own = starting.start(twin.user, twin.project.workflows.get(name="main"))
        for name, client in [("run_call", pages), ("run_step", pages), ("api_call", api)]:
            assert outcome(client.get(world.url(name, slug=twin.project.slug, id=own.id))) == 404
    finally:
        twin.project.database.drop()


@pytest.mark.slow
def test_a_viewers_pages_hold_no_control_that_leads_to_a_refusal(world):
    client, seen, faults = world.client(VIEWER), set(), set()
    readable = [name for name in RULE_OF if may(VIEWER, name, "get")]
    queue = deque(("a bookmark", "get", world.url(name, VIEWER)) for name in readable)
    while queue:
        origin, method, url = queue.popleft()
        parts = urlsplit(url)
        if parts.path.startswith("/api/") or parts.netloc:
            continue
        name = resolve(unquote(parts.path)).url_name
        if not may(VIEWER, name, method):
            faults.add(f"{origin} offers {method} {name}")
        elif method == "get" and (key := (parts.path, *parse_qs(parts.query))) not in seen:
            seen.add(key)
            response = client.get(url)
            if outcome(response) != "allowed":
                faults.add(f"{origin} leads to {outcome(response)} at {url}")
            elif not response.streaming and "html" in response["Content-Type"]:
                queue += [(name, *control) for control in Controls(url, response.text).found]
    assert sorted(faults) == []
    assert len(seen) > len([name for name in readable if not name.startswith("api_")])
