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
from macroportal.projects.services.servers import delete_server, save_server
from macroportal.projects.services.tables import delete_table
from macroportal.projects.services.tokens import create_token, revoke_token
from macroportal.projects.services.users import delete_user, save_user, unlock_user
from macroportal.projects.services.variables import delete_variable, set_variable

__all__ = [
    "copy_document",
    "create_project",
    "create_token",
    "delete_document",
    "delete_project",
    "delete_server",
    "delete_table",
    "delete_user",
    "delete_variable",
    "make_folder",
    "remove_member",
    "rename_document",
    "rename_project",
    "revoke_token",
    "save_document",
    "save_server",
    "save_user",
    "set_member",
    "set_variable",
    "unlock_user",
]
