"""Neither the project that shares a macro nor one that calls it learns more of the other."""

import re
from urllib.parse import urlsplit

import pytest
from django.contrib.admin.models import LogEntry
from django.urls import resolve, reverse

from macroportal.projects.models import Member
from macroportal.projects.services import set_variable
from macroportal.warehouse.sql.values import Value
from tests.clients import signed_in
from tests.controls import Controls
from tests.fixtures import query
from tests.open_form import OpenForm
from tests.sharing.parts import SLUG, api, factor, put, scale, scaling, share, without_database

OF_LIBRARY = re.compile("Treasury|librarian|unseen")
OF_CALLER = re.compile("Takeover|takeover|buyer|bid_price")


def pages_of(shop, skipped=re.compile("table|document|dimension|query|account|schedule|api_docs")):
    """All that its links lead to."""
    client, waiting, seen = signed_in(shop.user), [shop.project.get_absolute_url()], {}
    while waiting:
        url = waiting.pop()
        is_own = url.startswith(f"/projects/{shop.project.slug}/") and "/add-step/" not in url
        if is_own and url not in seen and not skipped.search(resolve(urlsplit(url).path).url_name):
            response = client.get(url, follow=True)
            assert response.status_code == 200, url
            seen[url] = response.text
            links = Controls(response.request["PATH_INFO"], response.text).found
            waiting += [link.partition("#")[0] for method, link in links if method == "get"]
    return seen


def answers_of(shop, *paths):
    found = {path: api(shop, "get", path) for path in ("workflows/", "export-workflows/", *paths)}
    assert {response.status_code for response in found.values()} == {200}
    return {path: response.text for path, response in found.items()}


def log_of(shop):
    entries = LogEntry.objects.filter(context__project=shop.project)
    return {
        "log": repr(list(entries.values_list("user__username", "object_repr", "change_message")))
    }


def telling(secrets, *sources):
    return {key: found for seen in sources for key in seen if (found := secrets.findall(seen[key]))}


@pytest.mark.slow
def test_no_page_answer_export_or_log_tells_of_the_other_project(shop, library, request):
    library.project.database.create()
    request.addfinalizer(library.project.database.drop)
    shop.project.name, shop.user.username = "Takeover plan", "buyer"
    shop.project.slug = "takeover"
    shop.project.save()
    shop.user.save()
    set_variable(library.user, library.project, "unseen_rate", Value.from_json("unseen value"))
    library.put({"name": "unseen workflow", "steps": [query("a", "unseen_table", "select 1")]})
    library.put(factor(9, name="unseen macro"))
    test = {"name": "unseen test", "inputs": {"sales": {"rows": [{"amount": 1, "who": "unseen"}]}}}
    library.put(scale(tests=[test | {"outputs": {"result": {"rows": [{"total": 2}]}}}]))
    run = shop.run(scaling(2, "bid_price"), name="main")
    api(shop, "post", "workflows/main/rename/", {"name": "bid_price"})
    library.put(scale("amount + {by}"))

    pages = pages_of(shop)
    assert any("upgrade=3" in url for url in pages)
    assert any("/calls/" in url for url in pages)
    assert any(f"/library/{SLUG}/scale/" in url for url in pages)
    paths = ["library/", f"library/{SLUG}/scale/?revision=2", "workflows/bid_price/", "runs/"]
    stored = {"run": repr([run.callees, *run.calls.values()])}
    assert telling(OF_LIBRARY, pages, answers_of(shop, *paths), log_of(shop), stored) == {}

    pages = pages_of(library)
    assert any("1 project that you are not in" in text for text in pages.values())
    answers = answers_of(library, "workflows/scale/sharing/", "runs/")
    refusal = {"refusal": api(library, "delete", "workflows/factor/").text}
    assert telling(OF_CALLER, pages, answers, refusal, log_of(library)) == {}


def test_what_is_not_shared_answers_like_what_does_not_exist(library, caller):
    library.put({"name": "once a workflow", "type": "advanced"})
    library.put({"name": "once a workflow", "type": "macro"})
    share(library, "once a workflow", everyone=True)
    share(library)
    asked = [
        ("nowhere", "scale", 1),
        (SLUG, "nothing", 1),
        (SLUG, "scale", 1),
        (SLUG, "factor", 1),
        (SLUG, "once a workflow", 1),
        (SLUG, "once a workflow", 3),
    ]
    answers, client = set(), signed_in(caller.user)
    for slug, name, number in asked:
        saved = put(caller, "main", scaling(number, project=slug, macro=name))
        read = api(caller, "get", f"library/{slug}/{name}/?revision={number}")
        url = reverse("library_macro", args=[caller.project.slug, slug, name])
        page = client.get(url, {"revision": number})
        said = saved.text.replace(f"{number} of “{slug}/{name}”", "")
        answers.add((saved.status_code, said, read.status_code, read.text, page.status_code))
    assert [answer[::2] for answer in answers] == [(400, 404, 404)]
    refusals = {share(library, projects=[s]).text.replace(s, "") for s in ("takeover-plan", "xyz")}
    assert ["is not another project of yours" in text for text in refusals] == [True]


def test_an_owner_is_told_the_names_of_their_own_projects_alone(library, caller):
    own, unchosen = (without_database("librarian", name, name) for name in ("own", "unchosen"))
    colleague = type(library)(caller.user, library.project)
    Member.objects.create(project=library.project, user=caller.user, role="owner")
    share(colleague, projects=["takeover-plan"])
    share(library, projects=["own"], keep_others=True)
    saves = [(caller, "a"), (caller, "b"), (own, "a"), (unchosen, "a")]
    assert [put(shop, name, scaling()).status_code for shop, name in saves] == [201, 201, 201, 400]
    assert api(library, "get", "workflows/scale/sharing/").json() == {
        "everyone": False,
        "projects": ["own"],
        "other_projects": 1,
        "calling_workflows": 3,
        "calling_projects": ["own"],
        "other_calling_projects": 1,
    }
    url = reverse("workflow_share", args=[SLUG, "scale"])
    form = OpenForm(signed_in(library.user), url)
    assert not OF_CALLER.search(form.page)
    assert form.save(projects=["unchosen"]) == {}
    assert [api(s, "get", "library/").json()["count"] for s in (caller, own, unchosen)] == [1, 0, 1]
    assert share(library, projects=[]).json()["other_projects"] == 0
    form = OpenForm(signed_in(library.user), url)
    share(colleague, projects=["takeover-plan"])
    assert form.save(projects=["own"]) == {}
    assert [api(s, "get", "library/").json()["count"] for s in (caller, own, unchosen)] == [1, 1, 0]
