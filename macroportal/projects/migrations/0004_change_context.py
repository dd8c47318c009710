import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

# A slug may have been another project's before, so it counts only from this project's creation.
NAME_PROJECTS = """
    insert into projects_changecontext (entry_id, project_id, project_name, by_command)
    select entry.id, project.id, project.name, false
    from django_admin_log entry
    join django_content_type kind on kind.id = entry.content_type_id
    left join workflows_workflow workflow
        on kind.model = 'workflow' and workflow.id::text = entry.object_id
    left join runs_run run on kind.model = 'run' and run.id::text = entry.object_id
    left join runs_schedule schedule
        on kind.model = 'schedule' and schedule.id::text = entry.object_id
    left join workflows_workflow scheduled on scheduled.id = schedule.workflow_id
    left join projects_project named
        on kind.model in ('variable', 'member')
        and named.slug = split_part(entry.object_repr, ':', 1)
        and named.created_at <= entry.action_time
    join projects_project project on project.id::text = case
        when kind.model = 'project' then entry.object_id
        else coalesce(workflow.project_id, run.project_id, scheduled.project_id, named.id)::text
    end
"""
FORGET_VALUES_OF_DELETED_PROJECTS = """
    update django_admin_log entry
    set change_message = '{"template": "%(text)s", "parameters": {"text": ""}}'
    from django_content_type kind
    where kind.id = entry.content_type_id and kind.model = 'variable'
        and not exists (select from projects_changecontext where entry_id = entry.id)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("projects", "0003_workbooks"),
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            "ResetMail",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sent_at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            "ChangeContext",
            [
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="context",
                        serialize=False,
                        to="admin.logentry",
                    ),
                ),
                ("project_name", models.CharField(blank=True, max_length=100)),
                ("by_command", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="projects.project",
                        verbose_name="project",
                    ),
                ),
            ],
        ),
        migrations.RunSQL([NAME_PROJECTS, FORGET_VALUES_OF_DELETED_PROJECTS]),
    ]
