from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0003_count_earlier_steps"),
    ]

    operations = [
        migrations.CreateModel(
            name="McpServer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("command", models.JSONField(blank=True, default=list)),
                ("env", models.JSONField(blank=True, default=dict)),
                ("cwd", models.TextField(blank=True)),
                ("url", models.TextField(blank=True, verbose_name="URL")),
                ("headers", models.JSONField(blank=True, default=dict)),
                ("timeout", models.FloatField(default=30, help_text="Seconds to start it and list its tools.")),
                (
                    "version",
                    models.PositiveIntegerField(
                        default=1, help_text="It grows when the way to reach the server changes."
                    ),
                ),
                (
                    "active",
                    models.BooleanField(default=True, help_text="An inactive server is never started or called."),
                ),
                ("seen", models.JSONField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "MCP server",
            },
        ),
    ]
