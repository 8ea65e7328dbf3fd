import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Assistant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("strategy", models.CharField(default="converse", max_length=20)),
                ("instructions", models.TextField(blank=True)),
                ("tools", models.JSONField(blank=True, default=list)),
                (
                    "max_steps",
                    models.PositiveIntegerField(
                        default=40, help_text="How often a run may ask the model for each message."
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("active", models.BooleanField(default=True, help_text="An inactive assistant starts no new runs.")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Model",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("model", models.CharField(help_text="What the provider calls it.", max_length=200)),
                (
                    "context_tokens",
                    models.PositiveIntegerField(blank=True, help_text="A longer conversation fails.", null=True),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        decimal_places=6, default=0, help_text="Dollars a million tokens.", max_digits=12
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        decimal_places=6, default=0, help_text="Dollars a million tokens.", max_digits=12
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "base_url",
                    models.CharField(
                        help_text="Such as http://127.0.0.1:8080/v1", max_length=2000, verbose_name="base URL"
                    ),
                ),
                (
                    "api_key_env",
                    models.CharField(
                        blank=True,
                        help_text="Only sayso apply sets it.",
                        max_length=200,
                        verbose_name="API key variable",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AssistantVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("strategy", models.CharField(default="converse", max_length=20)),
                ("instructions", models.TextField(blank=True)),
                ("tools", models.JSONField(blank=True, default=list)),
                (
                    "max_steps",
                    models.PositiveIntegerField(
                        default=40, help_text="How often a run may ask the model for each message."
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                (
                    "assistant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="agents.assistant",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.model"),
                ),
            ],
        ),
        migrations.AddField(
            model_name="assistant",
            name="model",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.model"),
        ),
        migrations.AddField(
            model_name="model",
            name="provider",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents.provider"
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("task", models.TextField()),
                ("reference", models.CharField(blank=True, max_length=255)),
                ("metadata", models.TextField(default="{}")),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("body_digest", models.CharField(blank=True, max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("output", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                (
                    "fence",
                    models.PositiveIntegerField(
                        default=0, help_text="Grows with each lease. Only its holder may write."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="When a worker should take it: now, or when the lease ends.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("created_seq", models.BigIntegerField(unique=True)),
                ("last_message_seq", models.BigIntegerField()),
                (
                    "definition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agents.assistantversion",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("kind", models.CharField(choices=[("message", "Message"), ("reply", "Reply")], max_length=10)),
                ("format", models.PositiveSmallIntegerField(default=1)),
                ("content_json", models.TextField()),
                ("author", models.CharField(help_text="A message's user, or a reply's model.", max_length=150)),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("body_digest", models.CharField(blank=True, max_length=64)),
                ("input_tokens", models.PositiveIntegerField(null=True)),
                ("output_tokens", models.PositiveIntegerField(null=True)),
                ("cost_picodollars", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="steps",
                        to="agents.run",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.AddConstraint(
            model_name="assistantversion",
            constraint=models.UniqueConstraint(fields=("assistant", "version"), name="one_copy_per_version"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["due_at"], name="runs_due"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "created_seq"], name="runs_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["requester", "created_seq"], name="runs_of_a_requester"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__gt", "")),
                fields=("requester", "idempotency_key"),
                name="one_run_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("due_at__isnull", False), ("status__in", ["queued", "running"])),
                    models.Q(("due_at__isnull", True), ("status__in", ["waiting", "completed", "failed", "cancelled"])),
                    _connector="OR",
                ),
                name="only_work_is_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="one_step_per_number"),
        ),
    ]
