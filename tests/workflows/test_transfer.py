import io
from decimal import Decimal

import pytest
import yaml
from django.core.management import CommandError, call_command
from django.urls import reverse
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from macroportal.messages import Invalid, Problem
from tests.fixtures import fan_out, from_yaml, query, total_macro
from tests.workflows.parts import file_of
from workflows.definition import formats
from workflows.definition.document import Document
from workflows.definition.step import Step
from workflows.definition.validation import validate
from workflows.models import stored
from workflows.services import transfer, yaml_text
from workflows.services.transfer import to_yaml

TRICKY = [
    *("No", "on", "01", "1_000", "12:30", "1e5", "1.50", "-0", "~", "null", "true", "2026-01-31"),
    *("---", "...", "#", ": ", "- ", "<<", "=", "*a", "&a", "!", "|", '"', "'", "\\", "é😀"),
    *(" ", "  ", "\t", "\n", "\n\n", "\r\n", "\x85", "\xa0", "\u2028", "\ufeff", "a"),
]
texts = st.one_of(
    st.lists(st.sampled_from(TRICKY), max_size=6).map("".join),
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20),
)
values = st.one_of(
    texts,
    st.none(),
    st.booleans(),
    st.integers(),
    st.decimals(allow_nan=False, allow_infinity=False),
    st.decimals(-1000, 1000, places=2),
    st.dates(),
)


@settings(max_examples=400)
@given(texts, texts, st.dictionaries(st.sampled_from(["a", "No", "null", "on"]), values), st.data())
def test_a_workflow_comes_back_exactly(description, comment, variables, data):
    limit = data.draw(st.floats(1e-9, 1000))
    step = query("No", "01", f"select 1 /* {comment} */", time_limit=limit)
    fields = {"name": "12", "description": description, "variables": variables, "steps": [step]}
    try:
        document = validate(Document, fields)
    except Invalid:
        assume(False)
    text = to_yaml(document)
    assert [stored(d) for d in from_yaml(text.encode())] == [stored(document)]
    assert yaml.safe_load(text).get("description", "") == description


@settings(max_examples=1000)
@given(texts)
def test_any_text_comes_back_exactly_in_a_file_of_several_documents(text):
    one = yaml_text.write({"a": [{"b": text}], "c": yaml_text.Block(text)})
    read = yaml_text.read(f"{one}---\n{one}".encode())
    assert [node.value for node in read] == [{"a": [{"b": text}], "c": text}] * 2


@pytest.mark.parametrize("name", sorted(Step.types))
def test_every_type_of_step_comes_back_exactly(name):
    step = {"name": "one", "type": name, **Step.types[name].example}
    document = validate(Document, {"name": "w", "steps": [step]})
    assert [stored(d) for d in from_yaml(to_yaml(document).encode())] == [stored(document)]


def test_sql_is_a_block_even_with_tabs_and_defaults_are_left_out():
    step = query("q", "t", "select 1, \n\t2", retries=0)
    assert to_yaml(validate(Document, {"name": "w", "steps": [step]})) == (
        f"name: w\ntype: standard\nformat_version: {formats.latest()}\n"
        "steps:\n  - name: q\n    type: sql\n    target: t\n"
        "    query: |-\n      select 1, \n      \t2\n"
    )


def test_only_plain_numbers_and_three_words_are_not_text():
    [node] = yaml_text.read(
        b"[No, on, 01, 1_000, 12:30, 1E5, 0x1, 2026-01-31, '7', 7, -0.10, "
        b"0.12345678901234567890123, true, null]"
    )
    assert list(map(repr, node.value)) == [
        *map(repr, ["No", "on", "01", "1_000", "12:30", "1E5", "0x1", "2026-01-31", "7", 7]),
        *map(repr, [Decimal("-0.10"), Decimal("0.12345678901234567890123"), True, None]),
    ]


def multiplied(first, times):
    return f"k0: &a0 {first}\n" + "".join(
        f"k{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * times)}]\n" for n in range(40)
    )


REFUSED = {
    "Line 2: The key “name” is there twice": "name: a\nname: b",
    "Line 1: Tags are not read": "name: !!binary YQ==",
    "Line 1: This is nested more than 32": "[" * 40 + "]" * 40,
    "Line 1: .*nest": "[" * 100_000,
    "Line 33: This is nested": multiplied("x", 1),
    "holds too much": multiplied("x", 9),
    "Line 2: The file holds too much": multiplied("x" * 1_000_000, 20),
    "has no anchor": "a: &a [*a]",
    "A key must be text": "a: {{name}}",
    "Line 2: This is not valid YAML. Check the indentation": "a: 1\n b: 2",
    "starts with a brace or a quote": "path: {unit}.csv",
    "quote that opens on line 1": "a: 'x\nb: 2",
    "bracket that opens on line 2": "a: 1\nb: [1, 2\nc: 3",
    "not tabs": "a:\n\tb: 1",
    "A backslash": 'a: "c:\\data"',
    "reader’s own words: “found incompatible": "%YAML 2.0\n---\na: 1",
    "not a YAML file": "name: \0",
    "holds no workflow": "# nothing\n---\n",
    "larger than 5 MB": "#" * (5 * 1024**2 + 1),
    "more than 1000 workflows": "- name: a\n" * 1001,
    "Line 3, workflow “a”, name: The name “a” is used twice": "name: a\n---\nname: a",
    "Line 1: This must be an object": "just text",
    "Line 5, workflow “a”, steps.0.quarry: The key “quarry” is unknown": (
        "name: a\nsteps:\n- name: s\n  type: sql\n  quarry: select 1\n  target: t"
    ),
}


@pytest.mark.parametrize("said", REFUSED)
def test_a_bad_file_is_refused_with_its_line(said):
    with pytest.raises(Problem, match=said):
        from_yaml(REFUSED[said].encode())


def test_an_import_is_all_or_nothing(shop):
    before = transfer.export(shop.project)
    content = file_of(
        {"name": "fine"},
        total_macro(query("other", "result", "select 1")),
        {"name": "broken", "steps": [fan_out(macro="absent")]},
    )
    with pytest.raises(Invalid, match=r"Line \d+, workflow “broken”, steps.0.macro") as raised:
        transfer.import_file(shop.user, shop.project, content)
    assert raised.value.errors[0][0] == (2, "steps", 0, "macro")
    assert transfer.export(shop.project) == before


def test_the_commands_move_workflows_and_an_unchanged_one_gets_no_revision(shop, tmp_path):
    def command(*arguments):
        call_command(*arguments, stdout=(output := io.StringIO()))
        return output.getvalue()

    shop.put({"name": "close", "steps": [fan_out()]})
    path, slug = tmp_path / "workflows.yaml", shop.project.slug
    path.write_text(command("export", slug))
    shop.project.workflows.filter(name="close").delete()
    assert "created   close" in command("import", slug, path, "--dry-run")
    assert shop.project.workflows.count() == 1
    assert command("import", slug, path) == "created   close\nunchanged total\n"
    assert shop.project.workflows.get(name="total").revision == 1
    assert shop.start("close").state == "succeeded"
    path.write_text("name: a\ntype: other")
    with pytest.raises(CommandError, match=r"Nothing was imported.\nLine 2, workflow “a”, type"):
        command("import", slug, path)


def test_the_api_exports_imports_restores_and_duplicates(remote):
    api, base = remote.api, remote.base
    content = file_of({"name": "close", "steps": [fan_out()]}, total_macro())
    url = f"{base}import-workflows/"
    remote.ok(api.post(url, content=content, params={"dry_run": "true"}))
    assert remote.results(f"{base}workflows/") == []
    report = remote.ok(api.post(url, content=content, headers={"Content-Type": "application/yaml"}))
    assert report["workflows"][0] == {"name": "close", "outcome": "created"}
    assert api.post(url).status_code == 400
    assert api.post(url, content=b"name: a\nx: 1").json()["errors"][0]["path"] == "0.x"
    exported = api.get(f"{base}export-workflows/").content
    assert from_yaml(exported) == from_yaml(content)
    assert len(from_yaml(api.get(f"{base}export-workflows/?name=total").content)) == 1

    close = f"{base}workflows/close/"
    first = api.get(close).json()
    remote.put({"name": "close"})
    assert [revision["number"] for revision in remote.results(f"{close}revisions/")] == [2, 1]
    assert api.get(f"{close}revisions/1/").json() == first
    assert api.get(f"{close}revisions/{10**30}/").status_code == 404
    assert api.post(f"{close}revisions/1/restore/", headers={"If-Match": '"1"'}).status_code == 409
    assert api.post(f"{close}revisions/1/restore/").json() == first
    assert api.post(f"{close}duplicate/", json={"name": "b"}).json() == first | {"name": "b"}
    assert api.post(f"{close}duplicate/", json={"name": "b"}).status_code == 400


def test_the_import_page_keeps_nothing_that_it_has_not_shown(empty_shop, client):
    client.force_login(empty_shop.user)
    url = reverse("workflow_import", args=[empty_shop.project.slug])
    shown = client.post(url, {"file": io.BytesIO(b"name: a")})
    client.post(url, {"file": io.BytesIO(b"name: b"), "seen": shown.context["seen"]})
    assert not empty_shop.project.workflows.exists()
    client.post(url, {"file": io.BytesIO(b"name: a"), "seen": shown.context["seen"]})
    assert empty_shop.project.workflows.get().name == "a"
