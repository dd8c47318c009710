"""Every change to a project. Each function takes the acting user, and checks their role."""

from macroportal.projects.services.documents import (
    copy_document,
    delete_document,
    make_folder,
    rename_document,
    save_document,
)
from macroportal.projects.services.members import remove_member, set_member
from macroportal.projects.services.projects import create_project, delete_project, rename_project
from macroportal.projects.services.tables import delete_table
from macroportal.projects.services.tokens import create_token, revoke_token
from macroportal.projects.services.variables import delete_variable, set_variable

__all__ = [
    "copy_document",
    "create_project",
    "create_token",
    "delete_document",
    "delete_project",
    "delete_table",
    "delete_variable",
    "make_folder",
    "remove_member",
    "rename_document",
    "rename_project",
    "revoke_token",
    "save_document",
    "set_member",
    "set_variable",
]
