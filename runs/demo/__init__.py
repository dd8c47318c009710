"""Projects to look around in, on generated data."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from io import BytesIO

import yaml
from django.contrib.auth.models import User
from psycopg import sql

from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.services import create_project, delete_project
from macroportal.warehouse.dimensions import hierarchies, loading
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.tables.member_names import read_names
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from runs.demo import trial_balances
from workflows.definition.document import Document
from workflows.definition.validation import validate
from workflows.services import saving
from workflows.services.sharing import owners

# The slug that `group.yaml` calls. The library gets another if a project has this one.
LIBRARY = "group-library"


def create_sales_demo(owner: User) -> Project:
    """Unless the owner has it: what they have changed in it is kept."""
    if found := _project_named(owner, "Demo"):
        return found
    with _new_project(owner, "Demo") as project:
        _run_script(project, "sales.sql")
        _load_geography(project)
        _put(owner, project, _text("sales.yaml"))
    return project


def create_group_demo(owner: User) -> Project:
    """The same for the group close, which comes with the project that shares its macro."""
    if found := _project_named(owner, "Group close"):
        return found
    with (
        _new_project(owner, "Group library") as library,
        _new_project(owner, "Group close") as project,
    ):
        _put(owner, library, _text("library.yaml"))
        owners.share(owner, library.workflows.get(), [project.slug])
        _run_script(project, "group.sql")
        _save_trial_balances(project)
        _put(owner, project, _text("group.yaml").replace(LIBRARY, library.slug))
    return project


def _project_named(owner: User, name: str) -> Project | None:
    return Project.objects.filter(members__user=owner, name=name).first()


@contextmanager
def _new_project(owner: User, name: str) -> Iterator[Project]:
    project = create_project(owner, name)
    try:
        yield project
    except BaseException:
        delete_project(owner, project)
        raise


def _run_script(project: Project, name: str) -> None:
    with changing(project.database) as session:
        Workspace.of_project(session).run_script(sql.SQL(_text(name)))


def _put(owner: User, project: Project, text: str) -> None:
    saving.put_all(owner, project, [validate(Document, data) for data in yaml.safe_load_all(text)])


def _load_geography(project: Project) -> None:
    with changing(project.database) as session:
        space = Workspace.of_project(session)
        rows = read_names(space, RowSet.of_table(space, "geography"), ["member", "parent"])
        members = hierarchies.tree(hierarchies.parents_of(hierarchies.links_of_pairs(rows)))
        loading.replace_members(session, "Geography", members)


def _save_trial_balances(project: Project) -> None:
    with changing(project.database) as session:
        query = "select currency, valid_from, rate from public.rates order by valid_from"
        rates = session.execute(query).fetchall()
    for entity in trial_balances.ENTITIES:
        content = entity.style(entity, trial_balances.lines(entity, rates))
        Documents(project).save(entity.path, BytesIO(content))


def _text(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
