import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0004_mcp"),
        ("approvals", "0006_facts"),
    ]

    operations = [
        migrations.CreateModel(
            name="MergedMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField(help_text="In the frozen list.")),
                ("address", models.CharField(max_length=254)),
                (
                    "state",
                    models.CharField(
                        choices=[("in_doubt", "In doubt"), ("sent", "Sent"), ("refused", "Refused")], max_length=10
                    ),
                ),
                ("cause", models.TextField(blank=True)),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("request", "position"), name="one_message_per_recipient")
                ],
            },
        ),
    ]
