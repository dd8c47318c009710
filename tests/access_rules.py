"""Who may use each URL. A new URL fails test_access.py until it has a rule here.

What each kind of limited token may do follows from the same rule.
"""

from django.urls import get_resolver

# In rising order. A user is signed in, and no member.
PEOPLE = ANYONE, USER, VIEWER, EDITOR, OWNER = "anyone", "user", "viewer", "editor", "owner"
# The page does not take that method.
NOBODY = None
# In a project, an administrator has no more than their role, and this one has none.
ADMINISTRATOR = "administrator"

# The least of them who may GET, and who may use any other method.
RULES = {
    (ANYONE, ANYONE): "sign_in password_reset password_reset_confirm set_language schema api_docs",
    (ANYONE, NOBODY): "healthz",
    (NOBODY, USER): "sign_out",
    (USER, USER): """
        project_list project_create account token_create token_revoke
        api_projects api_tokens api_token""",
    (VIEWER, VIEWER): """
        project_home table_list table_rows table_columns table_download table_lineage
        dimension_list dimension_tree document_list document_download variable_list member_list
        workflow_list workflow_editor workflow_revisions workflow_export workflow_schedules
        table_connect table_history snapshot_list table_snapshots table_snapshot_compare
        table_compare table_allocation library library_macro
        run_list run_detail run_call run_step step_rows macro_tests""",
    (VIEWER, EDITOR): """
        step_edit macro_test
        api_variables api_variable api_tables api_table api_table_rows api_table_download
        api_snapshots api_table_snapshots api_table_snapshot api_table_restore api_table_compare
        api_comparison
        api_run_snapshots api_table_totals api_table_edits api_query api_query_download
        api_dimensions api_dimension_members api_documents api_document api_move
        api_workflows api_workflow api_to_advanced api_to_macro api_demote api_duplicate
        api_rename api_rename_port api_revisions api_revision api_restore api_export api_import
        api_library api_library_macro api_granted_connections
        api_schedules api_schedule api_pause_schedule api_resume_schedule
        api_runs api_start_run api_test_run api_macro_tests api_save_as_test
        api_run api_run_steps api_calls api_call api_stop""",
    (VIEWER, OWNER): "api_project api_members api_member",
    (EDITOR, EDITOR): """
        query query_save table_edit
        table_upload table_delete variable_add variable_edit variable_delete
        document_upload folder_create document_rename document_copy document_delete
        workflow_create workflow_edit workflow_ports workflow_rename workflow_duplicate
        workflow_delete workflow_to_advanced workflow_to_macro workflow_demote workflow_restore
        workflow_variable_add workflow_variable_edit workflow_variable_delete workflow_import
        step_add step_columns test_run run_start run_retry api_retry
        table_snapshot_take table_snapshot_restore table_snapshot_delete run_snapshot
        macro_test_add macro_test_delete
        schedule_add schedule_preview schedule_edit schedule_delete""",
    (NOBODY, EDITOR): "step_preview outside_tables schedule_pause run_stop macro_tests_start",
    (ADMINISTRATOR, ADMINISTRATOR): "api_connections api_connection api_connection_test",
    (OWNER, OWNER): """
        project_rename project_delete member_add member_edit member_remove
        workflow_share api_sharing""",
}
RULE_OF = {name: rule for rule, names in RULES.items() for name in names.split()}


def routes(patterns=None, namespace="", inherited=()):
    """The name of each URL, with the names of its arguments."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        arguments = (*inherited, *pattern.pattern.regex.groupindex)
        if hasattr(pattern, "url_patterns"):
            inner = f"{pattern.namespace}:" if pattern.namespace else namespace
            yield from routes(pattern.url_patterns, inner, arguments)
        else:
            yield namespace + (pattern.name or str(pattern.pattern)), arguments


ROUTES = {name: arguments for name, arguments in routes() if not name.startswith("admin:")}
# It answers 404 to all.
del ROUTES["^api/"]


def may(person, name, method):
    needed = RULE_OF[name][method != "get"]
    if person == ADMINISTRATOR:
        return needed == ADMINISTRATOR or may(USER, name, method)
    return needed in PEOPLE and PEOPLE.index(person) >= PEOPLE.index(needed)
