"""Two projects to look around in, on generated data."""

from collections.abc import Callable
from importlib.resources import files
from io import BytesIO

import yaml
from django.contrib.auth.models import User
from psycopg import sql

from macroportal.projects.documents import Documents
from macroportal.projects.models import Member, Project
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


def create_sales_demo(owner: User) -> Project:
    return _create(owner, "Demo", "sales", _load_geography)


def create_group_demo(owner: User) -> Project:
    return _create(owner, "Group close", "group", _save_trial_balances)


def _create(owner: User, name: str, stem: str, fill: Callable[[Project], None]) -> Project:
    """Make the project, unless the owner has it: what they have changed in it is kept."""
    if found := Member.objects.filter(user=owner, project__name=name).first():
        return found.project
    project = create_project(owner, name)
    try:
        with changing(project.database) as session:
            Workspace.of_project(session).run_script(sql.SQL(_text(f"{stem}.sql")))
        fill(project)
        documents = yaml.safe_load_all(_text(f"{stem}.yaml"))
        saving.put_all(owner, project, [validate(Document, data) for data in documents])
    except BaseException:
        delete_project(owner, project)
        raise
    return project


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
