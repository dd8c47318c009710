"""Two edits of one record, in the admin or in a dialog, and one form that is sent twice."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User

from macroportal.projects import services
from macroportal.projects.models import Project, Server
from macroportal.warehouse.sql.values import Value
from runs.models import Schedule
from tests.open_form import OpenForm
from tests.schedules.parts import due_schedule


def test_two_edits_of_a_user_are_both_kept_unless_they_clash(office):
    user = User.objects.create_user("olga")
    first, second, third = (OpenForm(office, f"/admin/auth/user/{user.pk}/change/") for _ in "123")
    assert first.save(is_active="false") == {}
    assert second.save(email="a@example.com") == {}
    errors = third.save(email="b@example.com", username="olga2")
    assert "They saved “a@example.com”, and you have “b@example.com”" in errors.pop("email")
    assert (errors, third.save()) == ({}, {})
    user.refresh_from_db()
    assert (user.username, user.email, user.is_active) == ("olga2", "b@example.com", False)


def test_two_edits_of_a_schedule_in_the_admin_are_both_kept(office, empty_shop):
    url = f"/admin/runs/schedule/{due_schedule(empty_shop).pk}/change/"
    first, second = OpenForm(office, url), OpenForm(office, url)
    assert (
        first.save(recipients="a@example.com,b@example.com") == second.save(cron="0 7 * * *") == {}
    )
    saved = Schedule.objects.values_list("cron", "recipients").get()
    assert saved == ("0 7 * * *", ["a@example.com", "b@example.com"])


def test_a_clash_does_not_show_a_servers_password(office):
    server = Server.objects.create(name="b", url="postgresql://u:one@h/d", takes_projects=False)
    form = OpenForm(office, f"/admin/projects/server/{server.pk}/change/")
    Server.objects.update(url="postgresql://u:their-secret@h/d")
    assert "Someone else" in form.save(url="postgresql://u:mine@h/d")["url"]
    assert "their-secret" not in form.page


@pytest.mark.parametrize(
    ("path", "field", "theirs", "mine", "shown"),
    [
        ("rename/", "name", "Theirs", "Mine", "“Theirs”, and you have “Mine”"),
        ("variables/rate/edit/", "value", "2", "3", "“2”, and you have “3”"),
        ("members/olga/edit/", "role", "editor", "owner", "“Editor: also"),
    ],
)
def test_a_dialog_keeps_a_colleagues_value_or_shows_both(
    client, empty_shop, path, field, theirs, mine, shown
):
    owner, project = empty_shop.user, empty_shop.project
    services.set_variable(owner, project, "rate", Value.from_json(1))
    services.set_member(owner, project, User.objects.create_user("olga").username, "viewer")
    client.force_login(owner)
    url = project.get_absolute_url() + path
    first, idle, late = (OpenForm(client, url) for _ in "123")
    assert first.save(**{field: theirs}) == idle.save() == {}
    assert shown in " ".join(late.save(**{field: mine}).values())
    assert late.save() == {}
    assert OpenForm(client, url).values[field] == mine


def test_a_double_click_makes_one_project(office, root, monkeypatch):
    monkeypatch.setattr(services.projects, "REPEATED_WITHIN", timedelta(hours=1))
    try:
        first, second = (office.post("/new-project/", {"name": "Close"}) for _ in "12")
        office.post("/admin/projects/project/add/", {"name": "Close", "owner": root.pk})
        assert (first["Location"], Project.objects.count()) == (second["Location"], 1)
    finally:
        for project in Project.objects.all():
            project.database.drop()


def test_taking_away_a_members_rights_names_the_schedules_that_stop(office, empty_shop):
    author, project = empty_shop.user, empty_shop.project
    due_schedule(empty_shop)
    services.set_member(author, project, "root", "owner")
    warning = f"schedules that run as {author.username}: close."
    for action in ("edit", "remove"):
        at = f"{project.get_absolute_url()}members/"
        assert warning in office.get(f"{at}{author.username}/{action}/").text
        assert "schedules that" not in office.get(f"{at}root/{action}/").text
    data = {"username": author.username}
    assert warning in office.post(f"/admin/auth/user/{author.pk}/change/", data, follow=True).text
