import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_every_run_has_a_tree"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Episode",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "source",
                    models.CharField(help_text="The request, or the message that the run answered.", max_length=40),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("run", "Finished run"),
                            ("rejection", "Rejection"),
                            ("edit", "Edit"),
                            ("comment", "Comment"),
                            ("answer", "Answer"),
                        ],
                        max_length=10,
                    ),
                ),
                ("task", models.TextField()),
                ("text", models.TextField()),
                (
                    "tools",
                    models.TextField(help_text="Each tool whose results it may repeat, with a space on both sides."),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        help_text="At the top.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agents.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EpisodeVector",
            fields=[
                (
                    "episode",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="vector",
                        serialize=False,
                        to="agents.episode",
                    ),
                ),
                ("space", models.UUIDField()),
                ("values", models.BinaryField(help_text="Little-endian float32, of length 1.")),
            ],
        ),
        migrations.CreateModel(
            name="MemoryScope",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("digest", models.CharField(help_text="See `agents.memory.scopes`.", max_length=64, unique=True)),
                ("assistant", models.CharField(max_length=100)),
                (
                    "key",
                    models.CharField(blank=True, help_text="The value of its runs' key, for people.", max_length=255),
                ),
                ("is_shared", models.BooleanField(default=False)),
                (
                    "deletions",
                    models.BigIntegerField(default=0, help_text="Tells each process that its copy is out of date."),
                ),
                (
                    "indexer",
                    models.CharField(
                        blank=True, help_text="A digest of the model's or the store's name.", max_length=64
                    ),
                ),
                (
                    "space",
                    models.UUIDField(default=uuid.uuid4, help_text="Only vectors of one space are ever compared."),
                ),
                (
                    "probe",
                    models.BinaryField(default=b"", help_text="The vector that the model gave a fixed sentence."),
                ),
                (
                    "indexed_to",
                    models.BigIntegerField(default=0, help_text="Its episodes up to this one are in that space."),
                ),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("fence", models.PositiveIntegerField(default=0)),
                (
                    "provider",
                    models.CharField(blank=True, db_index=True, help_text="Whose slot it holds.", max_length=100),
                ),
                (
                    "waits_for",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("rate", "Waiting for its turn under the provider's rate limit."),
                            ("slot", "Waiting for one of the provider's other calls to end."),
                            ("retry", "The call failed, and will be tried again."),
                        ],
                        max_length=10,
                    ),
                ),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "indexes": [models.Index(fields=["assistant", "key"], name="scopes_by_key")],
            },
        ),
        migrations.AddField(
            model_name="episode",
            name="scope",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="episodes",
                to="agents.memoryscope",
            ),
        ),
        migrations.CreateModel(
            name="Recollection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_seq", models.BigIntegerField()),
                ("episodes", models.JSONField(default=list, help_text="Their ids, nearest first.")),
                (
                    "tools",
                    models.TextField(
                        help_text="Of those episodes. The run may repeat them, so its own episodes inherit these."
                    ),
                ),
                (
                    "method",
                    models.CharField(
                        blank=True,
                        choices=[("meaning", "by meaning"), ("words", "by words"), ("store", "from its store")],
                        help_text="Empty if the scope was empty.",
                        max_length=10,
                    ),
                ),
                ("fallback", models.TextField(blank=True, help_text="Why it had to be by words.")),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.run"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="episode",
            index=models.Index(fields=["scope", "id"], name="episodes_of_a_scope"),
        ),
        migrations.AddIndex(
            model_name="episode",
            index=models.Index(fields=["requester", "id"], name="episodes_of_a_requester"),
        ),
        migrations.AddConstraint(
            model_name="episode",
            constraint=models.UniqueConstraint(fields=("run", "source"), name="one_episode_per_source"),
        ),
        migrations.AddConstraint(
            model_name="recollection",
            constraint=models.UniqueConstraint(fields=("run", "message_seq"), name="one_recollection_per_message"),
        ),
    ]
