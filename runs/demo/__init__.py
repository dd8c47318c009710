"""A project to look around in, on generated data."""

from importlib.resources import files

import yaml
from django.contrib.auth.models import User
from psycopg import sql

from macroportal.projects.models import Member, Project
from macroportal.projects.services import create_project, delete_project
from macroportal.warehouse.dimensions import hierarchies, loading
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.tables.member_names import read_names
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.document import Document
from workflows.definition.validation import validate
from workflows.services import saving

NAME = "Demo"


def create_demo(owner: User) -> Project:
    """Make the project, unless the owner has it: what they have changed in it is kept."""
    if found := Member.objects.filter(user=owner, project__name=NAME).first():
        return found.project
    project = create_project(owner, NAME)
    try:
        _make_tables(project)
        documents = yaml.safe_load_all(_text("workflows.yaml"))
        saving.put_all(owner, project, [validate(Document, data) for data in documents])
    except BaseException:
        delete_project(owner, project)
        raise
    return project


def _make_tables(project: Project) -> None:
    with changing(project.database) as session:
        space = Workspace.of_project(session)
        space.run_script(sql.SQL(_text("tables.sql")))
        table = RowSet.of_table(space, "geography")
        rows = read_names(space, table, ["member", "parent"])
        members = hierarchies.tree(hierarchies.parents_of(hierarchies.links_of_pairs(rows)))
        loading.replace_members(session, "Geography", members)


def _text(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
