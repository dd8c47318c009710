import ast
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.core.management.commands import makemessages

# Each takes an English text as its first argument.
KEYWORDS = [
    "translatable",
    "Message",
    "Problem",
    "CannotCompile",
    "Collision",
    "Conflict",
    "Disconnected",
    "NameInUse",
    "NeedsTestRun",
    "Outdated",
    "Stale",
    "Unordered",
    "Untestable",
    "Unopened",
]
IGNORED = [".*", "dist", "docs", "tests", "vendor"]


class Command(BaseCommand):
    help = (
        "For developers: bring macroportal/locale/*/LC_MESSAGES/django.po up to date with the "
        "source, and compile it. Run it at the root of a checkout, fill in each empty msgstr, run "
        "it again, and commit the .po and the .mo. It needs GNU gettext."
    )
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if not Path("macroportal/locale").is_dir():
            raise CommandError("There is no macroportal/locale here. Go to the root of a checkout.")
        shared = {"ignore": IGNORED, "verbosity": options["verbosity"]}
        call_command(
            Extraction(), all=True, no_location=True, no_obsolete=True, no_wrap=True, **shared
        )
        call_command("compilemessages", **shared)


class Extraction(makemessages.Command):
    # A fuzzy match is easily kept by mistake, while an empty translation is noticed.
    msgmerge_options = [*makemessages.Command.msgmerge_options, "--no-fuzzy-matching"]
    xgettext_options = [
        *makemessages.Command.xgettext_options,
        *(f"--keyword={keyword}" for keyword in KEYWORDS),
    ]

    def process_locale_dir(self, locale_dir: Any, files: list[Any]) -> None:
        # xgettext takes one text from a call, and would mistake `default="…"` for a field's help.
        sources = [Path(file.path) for file in files if file.path.endswith(".py")]
        marked = "".join(f"_({text!r})\n" for source in sources for text in _field_texts(source))
        with TemporaryDirectory() as folder:
            Path(folder, "fields.py").write_text(marked, encoding="utf-8")
            fields = self.translatable_file_class(folder, "fields.py", locale_dir)
            super().process_locale_dir(locale_dir, [*files, fields])


def _field_texts(source: Path) -> Iterator[str]:
    """The label and help of each `field(…)`. The dataclasses' `field` has no positional texts."""
    for node in ast.walk(ast.parse(source.read_bytes())):
        match node:
            case ast.Call(func=ast.Name(id="field") | ast.Attribute(attr="field")):
                for argument in node.args:
                    if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                        yield argument.value
