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
