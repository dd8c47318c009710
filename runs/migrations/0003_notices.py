import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_reuse")]

    operations = [
        migrations.AddField("schedule", "obstacle", models.JSONField(editable=False, null=True)),
        migrations.AddField(
            "schedule",
            "mail_on_warnings",
            models.BooleanField(default=False, verbose_name="e-mail on warnings"),
        ),
        migrations.AddField("firing", "is_reported", models.BooleanField(default=False)),
        # Mail that was still owed goes out after the upgrade, and no other.
        migrations.RunSQL(
            "update runs_firing set is_reported = mail_at is null; set constraints all immediate"
        ),
        migrations.RemoveIndex("firing", "firings_to_mail"),
        migrations.RemoveField("firing", "mail_at"),
        migrations.RemoveField("firing", "mail_error"),
        migrations.RemoveField("firing", "mail_tries"),
        migrations.AddIndex(
            "firing",
            models.Index(
                condition=models.Q(is_reported=False), fields=["due_at"], name="firings_to_report"
            ),
        ),
        migrations.CreateModel(
            "Notice",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recipient", models.EmailField(max_length=254)),
                ("subject", models.TextField()),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("send_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "schedule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="runs.schedule",
                    ),
                ),
            ],
            options={"ordering": ["pk"]},
        ),
    ]
