import re
from pathlib import Path

from tests.fixtures import from_yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_link_between_the_pages_leads_to_a_file():
    targets = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    ]
    assert targets
    assert [target for target in targets if not target.exists()] == []


def test_the_macro_and_its_caller_in_the_manual_run(shop):
    [written] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/macros.md").read_text(), re.DOTALL)
    for document in from_yaml(written.encode()):
        shop.put(document.to_json())
    assert shop.start("close").state == "succeeded"
    assert shop.select("table results") == [(30, "N"), (5, "S"), (7, "E")]
