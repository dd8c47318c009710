import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0001_initial"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="port",
            name="workflow",
        ),
        migrations.RemoveField(
            model_name="step",
            name="callee",
        ),
        migrations.CreateModel(
            name="CallingStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=100)),
                ("type", models.CharField(max_length=40)),
                (
                    "callee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="called_by",
                        to="workflows.workflow",
                    ),
                ),
                (
                    "pinned",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="pinned_by",
                        to="workflows.revision",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calling_steps",
                        to="workflows.revision",
                    ),
                ),
            ],
        ),
        migrations.DeleteModel(
            name="Binding",
        ),
        migrations.DeleteModel(
            name="Port",
        ),
        migrations.AddConstraint(
            model_name="callingstep",
            constraint=models.UniqueConstraint(
                fields=("revision", "name"), name="one_call_per_step"
            ),
        ),
    ]
