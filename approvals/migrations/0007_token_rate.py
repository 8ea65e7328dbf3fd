from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0006_facts"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="rate",
            field=models.PositiveIntegerField(
                blank=True, help_text="Calls a minute, if not the usual limit.", null=True
            ),
        ),
    ]
