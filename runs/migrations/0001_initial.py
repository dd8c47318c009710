import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
        ("workflows", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("skipped", "Skipped"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("error", models.JSONField(null=True, verbose_name="error")),
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("revision", models.PositiveIntegerField(null=True, verbose_name="revision")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("workflow", "Workflow"),
                            ("test", "Test run"),
                            ("upload", "Upload"),
                        ],
                        default="workflow",
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("content", models.TextField()),
                ("callees", models.JSONField(default=list)),
                ("variables", models.JSONField(default=dict, verbose_name="variables")),
                ("project_variables", models.JSONField(default=dict)),
                ("only", models.JSONField(null=True)),
                ("uploads", models.JSONField(default=dict)),
                (
                    "occupies",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("lineage", models.UUIDField(db_index=True)),
                ("has_leftovers", models.BooleanField(default=True)),
                ("is_retryable", models.BooleanField(default=True)),
                ("needs_reconciling", models.BooleanField(default=False)),
                ("idempotency_key", models.CharField(blank=True, max_length=200)),
                ("stop_requested_at", models.DateTimeField(null=True)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("backend_pid", models.IntegerField(null=True)),
                ("worker", models.CharField(blank=True, max_length=200, verbose_name="worker")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="projects.project",
                        verbose_name="project",
                    ),
                ),
                (
                    "retry_of",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="retry",
                        to="runs.run",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="workflows.workflow",
                        verbose_name="workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "run",
                "verbose_name_plural": "runs",
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("skipped", "Skipped"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("error", models.JSONField(null=True, verbose_name="error")),
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("path", models.TextField(verbose_name="path")),
                ("parent", models.UUIDField(null=True)),
                ("step", models.CharField(max_length=100, verbose_name="step")),
                ("index", models.PositiveIntegerField(default=0)),
                ("macro", models.CharField(max_length=100, verbose_name="macro")),
                ("revision", models.PositiveIntegerField(verbose_name="revision")),
                ("rows", models.BigIntegerField(null=True, verbose_name="rows")),
                ("driver", models.JSONField(default=list)),
                ("inputs", models.JSONField(default=list)),
                ("outputs", models.JSONField(default=list)),
                ("detail", models.JSONField(default=dict)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="runs.run",
                        verbose_name="run",
                    ),
                ),
            ],
            options={
                "verbose_name": "call",
                "verbose_name_plural": "calls",
                "ordering": ["path", "index", "started_at"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cron", models.CharField(max_length=200, verbose_name="cron expression")),
                ("time_zone", models.CharField(max_length=64, verbose_name="time zone")),
                ("variables", models.JSONField(blank=True, default=dict, verbose_name="variables")),
                (
                    "recipients",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.EmailField(max_length=254),
                        blank=True,
                        default=list,
                        size=None,
                        verbose_name="recipients",
                    ),
                ),
                ("language", models.CharField(max_length=10, verbose_name="language")),
                ("origin", models.CharField(blank=True, editable=False, max_length=300)),
                (
                    "next_at",
                    models.DateTimeField(
                        db_index=True, editable=False, null=True, verbose_name="next run"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="author",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="schedules",
                        to="workflows.workflow",
                        verbose_name="workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(verbose_name="due")),
                ("error", models.JSONField(null=True, verbose_name="error")),
                ("mail_at", models.DateTimeField(null=True)),
                ("mail_tries", models.PositiveIntegerField(default=0)),
                ("mail_error", models.TextField(blank=True)),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firing",
                        to="runs.run",
                        verbose_name="run",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firings",
                        to="runs.schedule",
                        verbose_name="schedule",
                    ),
                ),
            ],
            options={
                "verbose_name": "scheduled run",
                "verbose_name_plural": "scheduled runs",
                "ordering": ["-due_at"],
            },
        ),
        migrations.CreateModel(
            name="StepRun",
            fields=[
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("skipped", "Skipped"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("error", models.JSONField(null=True, verbose_name="error")),
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("path", models.TextField(verbose_name="path")),
                ("depth", models.PositiveSmallIntegerField(default=0)),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("type", models.CharField(max_length=40, verbose_name="type")),
                ("rows", models.BigIntegerField(null=True, verbose_name="rows")),
                ("detail", models.JSONField(default=dict)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="runs.run",
                        verbose_name="run",
                    ),
                ),
            ],
            options={
                "verbose_name": "step",
                "verbose_name_plural": "steps",
                "ordering": ["depth", "position"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "-created_at"], name="runs_of_project"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workflow", "-created_at"], name="runs_of_workflow"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state__in", ("queued", "running"))),
                fields=["project"],
                name="active_runs",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("has_leftovers", True)),
                fields=["ended_at"],
                name="runs_with_leftovers",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("needs_reconciling", True)),
                fields=["ended_at"],
                name="runs_to_reconcile",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("workflow", "idempotency_key"),
                name="one_run_per_idempotency_key",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["run", "path", "index"], name="calls_of_run"),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                condition=models.Q(("mail_at__isnull", False)),
                fields=["mail_at"],
                name="firings_to_mail",
            ),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(
                fields=("schedule", "due_at"), name="one_run_per_due_time"
            ),
        ),
    ]
