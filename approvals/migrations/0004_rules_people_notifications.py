import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from approvals.migrations._triggers import keeping_triggers


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0003_search"),
    ]

    operations = keeping_triggers(
        migrations.CreateModel(
            name="Charge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(
                        help_text="A digest of the rule, what it adds up, and the value of `per`.", max_length=64
                    ),
                ),
                (
                    "millionths",
                    models.BigIntegerField(help_text="An integer, because SQLite would add decimals as floats."),
                ),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("requests", "Requests"),
                            ("event", "Event"),
                            ("invitation", "Invitation"),
                            ("reset", "Password reset"),
                            ("test", "Test"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "lane",
                    models.CharField(
                        help_text="The server that it goes through. A lane sends one at a time.", max_length=40
                    ),
                ),
                ("seq", models.BigIntegerField(help_text="The audit entry that an event reports.", null=True)),
                ("items", models.JSONField(default=dict, help_text="A digest's requests, each with why it is there.")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("needless", "No longer needed"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True, verbose_name="last error")),
                ("created_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True, verbose_name="next attempt")),
                ("give_up_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("email", models.EmailField(blank=True, help_text="Such as a group's mailing list.", max_length=254)),
                ("apprise", models.TextField(blank=True)),
                ("apprise_env", models.CharField(blank=True, help_text="Only sayso apply sets it.", max_length=200)),
                ("active", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="OidcGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="As the provider's claim spells it.", max_length=255, unique=True)),
                ("roles", models.JSONField(blank=True, default=list)),
                ("groups", models.JSONField(blank=True, default=list)),
                ("active", models.BooleanField(default=True)),
            ],
            options={
                "verbose_name": "OIDC group",
            },
        ),
        migrations.CreateModel(
            name="OutboxCursor",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("seq", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="RuleVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField()),
                ("when", models.TextField()),
                (
                    "then",
                    models.CharField(
                        choices=[("allow", "Allow"), ("review", "Review"), ("deny", "Deny")], max_length=10
                    ),
                ),
                ("terms", models.JSONField()),
                ("active", models.BooleanField()),
                ("seq", models.BigIntegerField(db_index=True, help_text="Of the audit entry that made it.")),
            ],
        ),
        migrations.CreateModel(
            name="Stop",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "target",
                    models.CharField(
                        choices=[
                            ("everything", "Everything"),
                            ("tool", "Tool"),
                            ("assistant", "Assistant"),
                            ("requester", "Requester"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=150)),
                ("reason", models.TextField(blank=True)),
                ("actor", models.CharField(max_length=150)),
                ("since", models.DateTimeField()),
                ("lifted_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("url", models.CharField(max_length=2000, verbose_name="URL")),
                ("secret_env", models.CharField(max_length=200, verbose_name="secret variable")),
                ("events", models.JSONField(default=list, help_text="Empty for all.")),
                (
                    "groups",
                    models.JSONField(default=list, help_text="The groups whose tools' requests it may hear of."),
                ),
                ("active", models.BooleanField(default=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="decision",
            name="one_vote_per_reviewer",
        ),
        migrations.RemoveIndex(
            model_name="request",
            name="the_queue",
        ),
        migrations.AddField(
            model_name="decision",
            name="withdrawn_at",
            field=models.DateTimeField(help_text="When its reviewer lost the right to make it.", null=True),
        ),
        migrations.AddField(
            model_name="group",
            name="require_totp",
            field=models.BooleanField(
                default=False, help_text="Its members need an authenticator app.", verbose_name="require TOTP"
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="approvals_needed",
            field=models.PositiveSmallIntegerField(default=1, help_text="The largest quorum, for the trigger."),
        ),
        migrations.AddField(
            model_name="request",
            name="claimed_risk",
            field=models.CharField(
                blank=True, choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")], max_length=10
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="deciders",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="request",
            name="declared_risk",
            field=models.CharField(
                choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                default="medium",
                help_text="What rules see.",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="excused",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="request",
            name="handed_by",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="request",
            name="handed_to",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="request",
            name="handover_note",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="request",
            name="like_tool",
            field=models.CharField(
                blank=True, help_text="Whose group sees it: as a rule, its own tool's.", max_length=128
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="reminded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="request",
            name="stored_demands",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="request",
            name="voters",
            field=models.JSONField(default=list, help_text="Who has approved the current revision."),
        ),
        migrations.AddField(
            model_name="revision",
            name="rulebook",
            field=models.BigIntegerField(default=0, help_text="Names the version of every rule that judged it."),
        ),
        migrations.AddField(
            model_name="rule",
            name="terms",
            field=models.JSONField(default=dict, help_text="A review rule's demands, or an allow rule's limits."),
        ),
        migrations.AddField(
            model_name="signinlink",
            name="seed",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="from_command",
            field=models.BooleanField(default=True, help_text="Made by whoever runs the server, not by its user."),
        ),
        migrations.AddField(
            model_name="token",
            name="last_used_at",
            field=models.DateTimeField(help_text="To within a minute.", null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="name",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="token",
            name="revoked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="scope",
            field=models.CharField(
                choices=[
                    ("requester", "File requests and start runs"),
                    ("reviewer", "Decide requests"),
                    ("read", "Only read"),
                    ("all", "All that its user may do"),
                ],
                default="all",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="tool",
            name="group",
            field=models.ForeignKey(
                blank=True,
                help_text="If set, other reviewers and admins can't see its requests at all.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.group",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="email",
            field=models.EmailField(
                blank=True, help_text="For notifications, an invitation and password resets.", max_length=254
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="oidc",
            field=models.BooleanField(
                default=False, help_text="They sign in at the OIDC provider, with no password.", verbose_name="OIDC"
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="oidc_granted",
            field=models.JSONField(default=dict, help_text="The roles and groups that their last sign-in gave."),
        ),
        migrations.AddField(
            model_name="user",
            name="oidc_subject",
            field=models.CharField(blank=True, max_length=600),
        ),
        migrations.AddField(
            model_name="user",
            name="require_totp",
            field=models.BooleanField(
                default=False, help_text="They need an authenticator app.", verbose_name="require TOTP"
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="sessions_ended",
            field=models.PositiveIntegerField(default=0, help_text="How often all their sessions were ended."),
        ),
        migrations.AddField(
            model_name="user",
            name="wants_email",
            field=models.BooleanField(default=True, help_text="The user's own choice: mail about waiting requests."),
        ),
        migrations.AlterField(
            model_name="request",
            name="due_at",
            field=models.DateTimeField(help_text="The next reminder, escalation, deadline or lapse.", null=True),
        ),
        migrations.AlterField(
            model_name="request",
            name="risk",
            field=models.CharField(
                choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                default="medium",
                help_text="The higher of the two.",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="revision",
            name="note",
            field=models.TextField(blank=True, help_text="Why it came back for review, or met a limit."),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["revision"], name="decisions_on_a_revision"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                fields=[
                    "status",
                    "requester",
                    "executor",
                    "like_tool",
                    "deciders",
                    "excused",
                    "handed_to",
                    "risk",
                    "expires_at",
                    "created_seq",
                ],
                name="the_queue",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("withdrawn_at", None)),
                fields=("revision", "reviewer"),
                name="one_vote_per_reviewer",
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                condition=models.Q(("oidc_subject", ""), _negated=True),
                fields=("oidc_subject",),
                name="one_user_per_subject",
            ),
        ),
        migrations.AddField(
            model_name="charge",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.request"
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="destination",
            name="group",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.group",
            ),
        ),
        migrations.AddField(
            model_name="destination",
            name="user",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="destinations",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="destination",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.destination"
            ),
        ),
        migrations.AddField(
            model_name="ruleversion",
            name="rule",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="versions",
                to="approvals.rule",
            ),
        ),
        migrations.AddConstraint(
            model_name="stop",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lifted_at", None)), fields=("target", "name"), name="one_live_stop"
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="webhook",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="approvals.webhook"
            ),
        ),
        migrations.AddIndex(
            model_name="charge",
            index=models.Index(fields=["key", "at", "millionths", "request"], name="charges_in_a_window"),
        ),
        migrations.AddConstraint(
            model_name="ruleversion",
            constraint=models.UniqueConstraint(fields=("rule", "version"), name="one_copy_per_rule_version"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["status", "lane", "due_at"], name="deliveries_due"),
        ),
    )
