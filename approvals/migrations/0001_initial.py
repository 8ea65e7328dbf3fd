import uuid

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Group",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("action", "Action"),
                            ("question", "Question"),
                            ("plan", "Plan"),
                            ("budget", "Budget"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("executing", "Executing"),
                            ("unknown", "Unknown"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("rejected", "Rejected"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "executor",
                    models.CharField(choices=[("worker", "Worker"), ("requester", "Requester")], max_length=10),
                ),
                ("summary", models.TextField(blank=True)),
                ("reference", models.CharField(blank=True, max_length=255)),
                ("metadata", models.TextField(default="{}")),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("body_digest", models.CharField(blank=True, max_length=64)),
                ("run", models.UUIDField(null=True)),
                ("tree", models.UUIDField(null=True)),
                ("assistant", models.CharField(blank=True, max_length=100)),
                ("tool", models.CharField(blank=True, max_length=128)),
                ("tool_version", models.PositiveIntegerField(null=True)),
                ("parameters", models.TextField(blank=True)),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="medium",
                        max_length=10,
                    ),
                ),
                ("read_only", models.BooleanField(default=False)),
                ("repeatable", models.BooleanField(default=False)),
                ("decided_by", models.CharField(blank=True, max_length=150)),
                (
                    "comment",
                    models.TextField(
                        blank=True, help_text="The decision's comment, or why the request ended without one."
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                (
                    "attempt",
                    models.CharField(
                        blank=True, help_text="Who holds the lease. Empty between retries.", max_length=255
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "reported",
                    models.CharField(
                        blank=True, help_text="The outcome that the executor last reported.", max_length=10
                    ),
                ),
                ("was_unknown", models.BooleanField(default=False)),
                ("output", models.TextField(blank=True)),
                ("resolved_by", models.CharField(blank=True, max_length=150)),
                ("resolution", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                (
                    "due_at",
                    models.DateTimeField(help_text="When the deadline, the approval or the lease runs out.", null=True),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                ("created_seq", models.BigIntegerField(unique=True)),
                ("changed_seq", models.BigIntegerField(db_index=True)),
                ("decided_seq", models.BigIntegerField(help_text="Empty while it is pending.", null=True, unique=True)),
                ("title", models.JSONField(default=list)),
                ("words", models.TextField(default="")),
                (
                    "message_seq",
                    models.BigIntegerField(
                        default=0, help_text="When its run last got a message while it was pending."
                    ),
                ),
                (
                    "repeat_of",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.request"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "when",
                    models.TextField(help_text='A CEL expression, such as: tool == "refund" && args.amount &lt;= 20'),
                ),
                (
                    "then",
                    models.CharField(
                        choices=[("allow", "Allow"), ("review", "Review"), ("deny", "Deny")],
                        help_text="Deny beats review, and review beats allow.",
                        max_length=10,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("active", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=128, unique=True)),
                (
                    "title",
                    models.CharField(
                        blank=True, help_text="For the queue, such as: Refund {amount} on {order}", max_length=200
                    ),
                ),
                ("description", models.TextField(blank=True, help_text="What the model and the reviewer are told.")),
                (
                    "parameters",
                    models.TextField(default='{"type":"object"}', help_text="A JSON Schema for the arguments."),
                ),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        default="medium",
                        max_length=10,
                    ),
                ),
                (
                    "read_only",
                    models.BooleanField(default=False, help_text="It has no effect, so a call may be repeated."),
                ),
                ("repeatable", models.BooleanField(default=False, help_text="The back end honours Idempotency-Key.")),
                ("execution", models.JSONField(default=dict)),
                ("version", models.PositiveIntegerField(default=1)),
                ("active", models.BooleanField(default=True, help_text="An inactive tool's calls are refused.")),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("seq", models.BigIntegerField(primary_key=True, serialize=False)),
                ("format", models.PositiveSmallIntegerField()),
                ("at", models.DateTimeField()),
                ("actor", models.CharField(max_length=150)),
                ("actor_kind", models.CharField(max_length=20)),
                ("via", models.CharField(max_length=40)),
                ("action", models.CharField(max_length=60)),
                ("subject", models.CharField(blank=True, max_length=200)),
                ("request", models.UUIDField(null=True)),
                ("revision", models.PositiveIntegerField(null=True)),
                ("run", models.UUIDField(null=True)),
                ("arguments_digest", models.CharField(blank=True, max_length=64)),
                ("details_digest", models.CharField(max_length=64)),
                ("prev", models.CharField(max_length=64)),
                ("hash", models.CharField(max_length=64)),
                ("salt", models.CharField(blank=True, max_length=32)),
                ("details", models.TextField(blank=True)),
            ],
            options={
                "verbose_name_plural": "audit entries",
                "indexes": [
                    models.Index(fields=["request", "seq"], name="entries_of_a_request"),
                    models.Index(fields=["action", "seq"], name="entries_by_action"),
                ],
            },
        ),
        migrations.CreateModel(
            name="AuditHead",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("log", models.UUIDField()),
                ("seq", models.BigIntegerField()),
                ("hash", models.CharField(max_length=64)),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_audit_head")],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "username",
                    models.CharField(
                        help_text="It can never change: the audit log names it.", max_length=150, unique=True
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True, help_text="An inactive user can do nothing.", verbose_name="active"
                    ),
                ),
                (
                    "is_admin",
                    models.BooleanField(
                        default=False, help_text="Changes users, tools, assistants and rules.", verbose_name="admin"
                    ),
                ),
                (
                    "is_reviewer",
                    models.BooleanField(default=False, help_text="Decides requests.", verbose_name="reviewer"),
                ),
                (
                    "is_requester",
                    models.BooleanField(
                        default=False, help_text="Files requests and starts runs.", verbose_name="requester"
                    ),
                ),
                (
                    "is_auditor",
                    models.BooleanField(
                        default=False, help_text="Reads every request and run.", verbose_name="auditor"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("groups", models.ManyToManyField(blank=True, related_name="members", to="approvals.group")),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="approvals.request",
                    ),
                ),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="request",
            name="requester",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("arguments_json", models.TextField()),
                (
                    "digest",
                    models.CharField(help_text="Salted, with secrets masked, as the audit log has it.", max_length=64),
                ),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="Of the tool and the arguments by value, to find repeats.", max_length=64
                    ),
                ),
                ("matches", models.JSONField(default=list, help_text="The rules that matched it.")),
                ("note", models.TextField(blank=True, help_text="Why an approved request came back for review.")),
                ("created_at", models.DateTimeField()),
                (
                    "editor",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.AddField(
            model_name="request",
            name="current",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.revision"
            ),
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "choice",
                    models.CharField(
                        choices=[("approve", "Approve"), ("reject", "Reject"), ("answer", "Answer")], max_length=10
                    ),
                ),
                ("actor", models.CharField(max_length=150)),
                ("comment", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                (
                    "reviewer",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="approvals.revision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("used_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"), name="username_ignores_case"
            ),
        ),
        migrations.AddField(
            model_name="reservation",
            name="reviewer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["fingerprint", "id"], name="revisions_by_value"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("request", "number"), name="one_revision_per_number"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["status", "created_seq"], name="requests_by_status"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["status", "executor", "due_at"], name="requests_due"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                fields=["status", "requester", "executor", "risk", "expires_at", "created_seq"], name="the_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["reference", "created_seq"], name="requests_by_reference"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["requester", "created_seq"], name="requests_of_a_requester"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["run", "status"], name="requests_of_a_run"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["tree", "status"], name="requests_of_a_tree"),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__gt", "")),
                fields=("requester", "idempotency_key"),
                name="one_request_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "pending",
                            "approved",
                            "executing",
                            "unknown",
                            "succeeded",
                            "failed",
                            "rejected",
                            "answered",
                            "expired",
                            "cancelled",
                        ],
                    )
                ),
                name="known_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("due_at__isnull", False), ("status__in", ["pending", "approved", "executing"])),
                    models.Q(
                        models.Q(("status__in", ["pending", "approved", "executing"]), _negated=True),
                        ("due_at__isnull", True),
                    ),
                    _connector="OR",
                ),
                name="waiting_has_a_deadline",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("kind", "action"),
                    models.Q(
                        ("status__in", ["approved", "executing", "unknown", "succeeded", "failed"]), _negated=True
                    ),
                    _connector="OR",
                ),
                name="only_actions_run",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(("decided_by", ""), ("status__in", ["approved", "executing"]), _negated=True),
                name="runs_only_if_decided",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(("attempts__lte", 1), ("repeatable", True), _connector="OR"), name="runs_once"
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["reviewer", "choice", "id"], name="decisions_of_a_reviewer"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("revision", "reviewer"), name="one_vote_per_reviewer"),
        ),
    ]
