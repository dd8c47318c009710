from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_notices"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            "run",
            "stopped_by",
            models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True),
        )
    ]
