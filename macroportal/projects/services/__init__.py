"""Every change to a project. Each function takes the acting user, and checks their role."""

from macroportal.projects.services.documents import (
    copy_document,
    delete_document,
    make_folder,
    rename_document,
    save_document,
)
from macroportal.projects.services.members import remove_member, schedules_that_stop, set_member
from macroportal.projects.services.projects import (
    create_project,
    create_project_once,
    delete_project,
    rename_project,
)
from macroportal.projects.services.servers import delete_server, save_server
from macroportal.projects.services.tables import delete_table
from macroportal.projects.services.tokens import create_token, revoke_token, tokens_of
from macroportal.projects.services.users import (
    after_new_password,
    delete_user,
    save_user,
    set_own_address,
    unlock_user,
)
from macroportal.projects.services.variables import delete_variable, set_variable
