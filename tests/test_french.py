import gettext
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from django.conf import settings
from django.core.management import call_command
from django.utils import translation

from macroportal.messages import Invalid, Problem
from macroportal.web.management.commands.translations import KEYWORDS
from tests.fixtures import query
from tests.programs import missing

ROOT = Path(__file__).parent.parent
CATALOGUE = Path("macroportal/locale/fr/LC_MESSAGES")
# What analysts know these things by. Django and its add-ons translate some of them too.
LABELS = {
    "Workflow Details": "Détails du workflow",
    "Workflow Type": "Type de workflow",
    "Standard": "Standard",
    "Advanced": "Avancé",
    "Convert to Advanced": "Convertir en avancé",
    "Convert to Macro…": "Convertir en macro…",
    "Demote to Advanced…": "Rétrograder en avancé…",
    "Add Port": "Ajouter un port",
    "Save Ports": "Enregistrer les ports",
    "Name": "Nom",
    "Direction": "Direction",
    "Kind": "Genre",
    "Required": "Obligatoire",
    "Memo": "Mémo",
    "Input": "Entrée",
    "Output": "Sortie",
    "Table": "Table",
    "Scalar": "Scalaire",
    "Dimension": "Dimension",
    "string": "chaîne",
    "integer": "entier",
    "decimal": "décimal",
    "boolean": "booléen",
    "date": "date",
    "Macro: Run": "Macro : exécuter",
    "Macro: Concurrent Run": "Macro : exécution parallèle",
    "Macro to Run": "Macro à exécuter",
    "Input Bindings": "Liaisons d’entrée",
    "Output Bindings": "Liaisons de sortie",
    "Driver": "Inducteur",
    "Concurrent Runs": "Exécutions simultanées",
    "Table Data Selection": "Sélection des données de la table",
    "Driver Filter": "Filtre d’inducteur",
}


def compiled(root):
    """Each French text by its English one, which is paired with an index for a plural."""
    with (root / CATALOGUE / "django.mo").open("rb") as file:
        texts = gettext.GNUTranslations(file)._catalog
    del texts[""]
    return texts


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """A copy of the source, in which the catalogue has been updated and compiled afresh."""
    if not shutil.which("xgettext"):
        missing("Extracting messages needs GNU gettext.")
    copy = tmp_path_factory.mktemp("source")
    unwanted = shutil.ignore_patterns("__pycache__", "static", "*.mo")
    for folder in ("macroportal", "workflows", "runs", "templates"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=unwanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(copy)
        patch.setattr(settings, "LOCALE_PATHS", [copy / "macroportal/locale"])
        call_command("translations", verbosity=0)
    return copy


def test_every_message_is_translated_and_none_is_fuzzy(extracted):
    entries = (extracted / CATALOGUE / "django.po").read_text(encoding="utf-8").split("\n\n")[1:]
    unfinished = re.compile(r'^#,.*fuzzy|^msgstr(\[\d\])? ""$(?!\n")', re.MULTILINE)
    assert [entry for entry in entries if unfinished.search(entry)] == []


def test_the_compiled_catalogue_is_that_of_the_present_source(extracted):
    assert compiled(ROOT) == compiled(extracted), "Run `macroportal translations`."


def test_both_the_label_and_the_help_of_a_field_are_extracted(extracted):
    assert {"Time limit", "In seconds, for each try."} <= compiled(extracted).keys()


def test_every_kind_of_problem_is_extracted():
    def family(kind):
        return {kind}.union(*map(family, kind.__subclasses__()))

    import_module(settings.ROOT_URLCONF)
    assert {kind.__name__ for kind in family(Problem) - {Invalid}} <= set(KEYWORDS)


def test_a_translation_keeps_its_parameters_and_markup():
    # A lone % counts too: `Message.render` would fail on it.
    marks = re.compile(r"%\(\w+\)s|%|\{\w+\}|</?\w+>")
    for key, french in compiled(ROOT).items():
        english = key if isinstance(key, str) else key[0]
        assert sorted(marks.findall(french)) == sorted(marks.findall(english)), french


def test_punctuation_cannot_start_a_line():
    loose = [text for text in compiled(ROOT).values() if re.search(r" [:;?!»]|« |[“”]", text)]
    assert set(loose) <= set(LABELS.values())


def test_the_agreed_labels_are_exact():
    assert LABELS.keys() <= compiled(ROOT).keys()
    with translation.override("fr"):
        assert {english: translation.gettext(english) for english in LABELS} == LABELS


def test_a_run_s_stored_error_is_read_in_either_language(remote):
    remote.put({"name": "main", "steps": [query("ratio", "ratios", "select 1 / 0 as n")]})
    run = remote.wait(remote.start("main"))
    assert run["error"].startswith("Step “ratio”: The SQL met a division by zero.")
    french = remote.ok(remote.api.get(f"runs/{run['id']}/", headers={"Accept-Language": "fr-CA"}))
    assert (
        french["error"]
        .replace("\u00a0", " ")
        .startswith("Étape « ratio » : Le SQL a rencontré une division par zéro.")
    )


def test_a_validation_error_comes_in_french(remote):
    document = {"name": "main", "steps": [{"name": "a", "type": "sql", "query": "select 1"}]}
    refused = remote.api.put(
        f"{remote.base}workflows/main/", json=document, headers={"Accept-Language": "fr"}
    )
    assert refused.json()["errors"] == [
        {"path": "steps.0.target", "message": "Ce champ est obligatoire."}
    ]
