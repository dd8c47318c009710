"""The change log tells the truth."""

import getpass
import io
import re
from importlib import import_module

from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.utils.html import strip_tags

from macroportal.projects import services
from macroportal.projects.models import ChangeContext, Project, Variable
from macroportal.warehouse.sql.values import Value
from tests.admin.parts import NEW_PASSWORD, PASSWORD, Olga, edit, set_password
from tests.fixtures import script


def changes(office, **filters):
    """Oldest first: the user, the project and the detail of each."""
    page = office.get("/admin/admin/logentry/", filters).text
    columns = (
        re.findall(f'class="field-{c}">(.*?)</td>', page) for c in ("who", "project", "detail")
    )
    return [tuple(map(strip_tags, row)) for row in zip(*columns, strict=True)][::-1]


def test_commands_are_logged_as_commands(office, act, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_PASSWORD", PASSWORD)
    monkeypatch.setattr(getpass, "getpass", lambda prompt: NEW_PASSWORD)
    for command in ("adduser new --admin", "token new", "changepassword new"):
        call_command(*command.split(), stdout=io.StringIO())
    office.post("/sign-in/", {"username": "new", "password": "wrong"})
    call_command("axes_reset_username", "new", "nobody", stdout=io.StringIO())
    details = [
        "Administrator.",
        "For new.",
        "Set a new password. API tokens revoked: 1.",
        "Unlocked.",
    ]
    logged = [("Command line", "-", detail) for detail in details]
    assert changes(office) == logged
    assert "Deleted: new." in act("delete_selected", User.objects.get(username="new"), post="yes")
    assert changes(office) == [*logged, ("root", "-", "-")]


def test_an_accounts_entries_say_what_was_changed(office):
    user = Olga().user
    edit(office, user, is_active="on", email=user.email)
    edit(office, user, is_active="on", username="olga2", email="o@example.com")
    set_password(office, user, usable="false")
    assert [detail for *_, detail in changes(office)[1:]] == [
        "Renamed from “olga”. E-mail address: “o@example.com”.",
        "Disabled the password. API tokens revoked: 1.",
    ]


def test_entries_name_their_project_and_its_values_go_with_it(office, root, empty_shop):
    project = services.create_project(root, "Payroll")
    services.set_variable(root, project, "bonus", Value.from_json(123456))
    services.set_variable(empty_shop.user, empty_shop.project, "rate", Value.from_json(7))
    empty_shop.put({"name": "main"})
    assert changes(office, context__project__id__exact=project.pk)[-1] == (
        "root",
        "Payroll",
        "Value: 123456.",
    )
    services.delete_project(root, project)
    assert changes(office, q="payroll") == [("root", "Payroll (deleted)", "-")] * 3
    kept = changes(office, context__project__id__exact=empty_shop.project.pk)
    assert [detail for *_, detail in kept[-2:]] == ["Value: 7.", "#1"]
    assert not LogEntry.objects.filter(change_message__contains="123456").exists()


def test_the_upgrade_names_projects_and_forgets_the_values_of_deleted_ones(office, empty_shop):
    user, project = empty_shop.user, empty_shop.project
    services.set_variable(user, project, "rate", Value.from_json(7))
    empty_shop.put({"name": "main"})
    expected = changes(office)
    gone = [Variable(project=Project(slug="gone"), name="bonus")]
    value = '{"template": "Value: 123456.", "parameters": {}}'
    LogEntry.objects.log_actions(user.pk, gone, 1, value)
    ChangeContext.objects.all().delete()
    migration = import_module("macroportal.projects.migrations.0004_change_context")
    with connection.cursor() as cursor:
        cursor.execute(migration.NAME_PROJECTS)
        cursor.execute(migration.FORGET_VALUES_OF_DELETED_PROJECTS)
    assert changes(office) == [*expected, (user.username, "-", "-")]


def test_what_a_step_deletes_is_logged_once_even_if_the_run_then_fails(office, shop):
    drop = {"type": "drop_table", "missing_ok": True}
    run = shop.attempt(
        drop | {"name": "tidy", "table": "sales"},
        drop | {"name": "idle", "table": "never_there"},
        script("by sql", "drop table regions; drop table if exists absent"),
        script("undone", "create table t (n int); drop table t; select 1 / 0"),
    )
    shop.retry(run)
    assert changes(office, q="deleted") == [
        (shop.user.username, shop.project.name, f"Step “{step}” of the run {run} deleted {what}.")
        for step, what in [("tidy", "the table “sales”"), ("by sql", "the table “regions”")]
    ]
