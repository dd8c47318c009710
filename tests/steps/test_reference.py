"""docs/steps.md covers every step type, and the examples run."""

import re
from pathlib import Path

import pytest
import yaml

from tests.fixtures import query, total_macro
from tests.steps.builders import step
from workflows.definition.step import Step

PAGE = (Path(__file__).parents[2] / "docs" / "steps.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### [^\n]*\(`(\w+)`\)\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S))
OTHER_TABLES = """
    create table costs as select 'IT' as pool, 100.00 as amount;
    create table headcount as select 'IT' as pool, region, 1 as people from regions;
    create table ledger as select 4000 as account, 100.00 as amount;
    create table report as table ledger
"""


def test_every_type_has_a_section_with_its_fields():
    assert SECTIONS.keys() == Step.types.keys()
    for name, kind in Step.types.items():
        for key, field in kind.model_fields.items():
            text = PAGE if key in Step.model_fields else SECTIONS[name]
            assert (f"**`{key}`**" if field.is_required() else f"`{key}`") in text, (name, key)


def test_every_nested_field_and_choice_is_named():
    for kind in Step.types.values():
        for name, part in kind.model_json_schema().get("$defs", {}).items():
            if name not in ("ImportOptions", "ImportFileOptions", "ExportOptions"):
                for word in [*part.get("properties", ()), *part.get("enum", ())]:
                    assert re.search(rf"[`{{]{word}[`:]", PAGE), (name, word)


@pytest.mark.parametrize("name", sorted(Step.types))
def test_the_declared_and_the_documented_example_run(shop, erp, name):
    shop.put(total_macro(name="regional_total"))
    shop.put({"name": "report", "steps": [query("count", "counted", "select 1")]})
    [documented] = yaml.safe_load(re.search(r"```yaml\n(.*?)```", SECTIONS[name], re.S)[1])
    assert documented["type"] == name
    shop.sql(OTHER_TABLES)
    load = step("load_dimension", "before", **Step.types["load_dimension"].example)
    for example in (step(name, **Step.types[name].example), documented):
        shop.save_document("inbox/sales.csv", b"region,amount\nN,1.5\n")
        run = shop.run(load, example)
        assert {record.state for record in run.steps.all()} == {"succeeded"}
