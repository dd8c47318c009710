from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="database_version",
            field=models.PositiveIntegerField(default=1, editable=False),
        ),
    ]
