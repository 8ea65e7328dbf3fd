from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0010_erasure"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("host", models.CharField(max_length=255, primary_key=True, serialize=False)),
                (
                    "slots",
                    models.JSONField(
                        default=dict, help_text="For each queue that it works on, how many tasks at once."
                    ),
                ),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="group",
            name="active",
            field=models.BooleanField(
                default=True, help_text="Untick it to retire the group, once nothing active names it."
            ),
        ),
    ]
