from django.apps.registry import Apps
from django.db import migrations, models


def end_retries(apps: Apps, schema_editor: object) -> None:
    """Runs that began before this recorded nothing of what they read, so no retry can rest on them."""
    runs = apps.get_model("runs", "Run").objects
    runs.exclude(state="queued", lineage=models.F("id")).update(is_retryable=False)


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="changed_only",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="keep_finished",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="results",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="warnings",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="schedule",
            name="changed_only",
            field=models.BooleanField(default=False, verbose_name="run what changed"),
        ),
        migrations.RunPython(end_retries, migrations.RunPython.noop),
    ]
