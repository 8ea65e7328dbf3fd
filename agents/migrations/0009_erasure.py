from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0008_memory"),
    ]

    operations = [
        migrations.CreateModel(
            name="Leftover",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("folder", "Folder"),
                            ("words", "Words"),
                            ("charges", "Charges"),
                            ("journal", "Journal"),
                        ],
                        max_length=10,
                    ),
                ),
                ("tree", models.UUIDField(help_text="Whose folder it is.", null=True)),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="erased_at",
            field=models.DateTimeField(help_text="See `agents.actions.erase`.", null=True),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["erased_at", "place", "ended_at"], name="runs_to_erase"),
        ),
    ]
