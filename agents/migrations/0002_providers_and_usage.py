import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="RaisedBudget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "budget",
                    models.CharField(
                        help_text="One run's, or one assistant's day or month.", max_length=200, unique=True
                    ),
                ),
                ("picodollars", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="assistant",
            name="claims_risk",
            field=models.BooleanField(default=False, help_text="The model may mark a call as riskier than its tool."),
        ),
        migrations.AddField(
            model_name="assistant",
            name="context_messages",
            field=models.PositiveIntegerField(blank=True, help_text="The most turns and messages kept.", null=True),
        ),
        migrations.AddField(
            model_name="assistant",
            name="daily_budget",
            field=models.DecimalField(
                blank=True, decimal_places=6, help_text="Dollars for a day, in UTC.", max_digits=15, null=True
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="fallbacks",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="assistant",
            name="max_tokens",
            field=models.PositiveIntegerField(blank=True, help_text="The most in one reply.", null=True),
        ),
        migrations.AddField(
            model_name="assistant",
            name="monthly_budget",
            field=models.DecimalField(
                blank=True, decimal_places=6, help_text="Dollars for a month, in UTC.", max_digits=15, null=True
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="run_budget",
            field=models.DecimalField(
                blank=True, decimal_places=6, help_text="Dollars for one run.", max_digits=15, null=True
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="summary_model",
            field=models.ForeignKey(
                blank=True,
                help_text="Default: its own model.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents.model",
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="temperature",
            field=models.FloatField(blank=True, help_text="Default: the provider's.", null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="claims_risk",
            field=models.BooleanField(default=False, help_text="The model may mark a call as riskier than its tool."),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="context_messages",
            field=models.PositiveIntegerField(blank=True, help_text="The most turns and messages kept.", null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="fallbacks",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="max_tokens",
            field=models.PositiveIntegerField(blank=True, help_text="The most in one reply.", null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="summary_model",
            field=models.ForeignKey(
                blank=True,
                help_text="Default: its own model.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents.model",
            ),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="temperature",
            field=models.FloatField(blank=True, help_text="Default: the provider's.", null=True),
        ),
        migrations.AddField(
            model_name="model",
            name="aliases",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="model",
            name="cached_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=6,
                help_text="For cached input. Default: the input price.",
                max_digits=12,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="provider",
            name="api_key_file",
            field=models.CharField(
                blank=True, help_text="Only sayso apply sets it.", max_length=1000, verbose_name="API key file"
            ),
        ),
        migrations.AddField(
            model_name="provider",
            name="bucket_full_at",
            field=models.FloatField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="provider",
            name="burst",
            field=models.PositiveIntegerField(default=1, help_text="Calls that may go at once after a quiet time."),
        ),
        migrations.AddField(
            model_name="provider",
            name="concurrency",
            field=models.PositiveIntegerField(blank=True, help_text="The most calls under way at once.", null=True),
        ),
        migrations.AddField(
            model_name="provider",
            name="idle_timeout",
            field=models.FloatField(default=120, help_text="Seconds that a stream may be silent, at its start too."),
        ),
        migrations.AddField(
            model_name="provider",
            name="paused_until",
            field=models.FloatField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="provider",
            name="queue_ends_at",
            field=models.FloatField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="provider",
            name="rate",
            field=models.FloatField(blank=True, help_text="Calls a second, for all workers together.", null=True),
        ),
        migrations.AddField(
            model_name="provider",
            name="stream",
            field=models.BooleanField(default=True, help_text="Turn it off for a server that can't stream tool calls."),
        ),
        migrations.AddField(
            model_name="provider",
            name="timeout",
            field=models.FloatField(default=600, help_text="Seconds for a whole call."),
        ),
        migrations.AddField(
            model_name="run",
            name="budget",
            field=models.CharField(blank=True, help_text="The budget that it waits to have raised.", max_length=200),
        ),
        migrations.AddField(
            model_name="run",
            name="draft",
            field=models.TextField(blank=True, help_text="The end of the reply that is being written."),
        ),
        migrations.AddField(
            model_name="run",
            name="provider",
            field=models.CharField(blank=True, help_text="Whose slot it holds, or waits for.", max_length=100),
        ),
        migrations.AddField(
            model_name="run",
            name="tries",
            field=models.JSONField(default=dict, help_text="See `agents.providers.tries`."),
        ),
        migrations.AddField(
            model_name="run",
            name="waits_for",
            field=models.CharField(
                blank=True,
                choices=[
                    ("rate", "Waiting for its turn under the provider's rate limit."),
                    ("slot", "Waiting for one of the provider's other calls to end."),
                    ("retry", "The call failed, and will be tried again."),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="windows",
            field=models.JSONField(
                default=dict, help_text="By model: the tokens that an overflow has shown to be safer."
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="cached_tokens",
            field=models.PositiveIntegerField(default=0, help_text="Of the input tokens."),
        ),
        migrations.AddField(
            model_name="step",
            name="first_token_ms",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="step",
            name="is_estimated",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="step",
            name="latency_ms",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="model",
            name="context_tokens",
            field=models.PositiveIntegerField(blank=True, help_text="A longer conversation is shortened.", null=True),
        ),
        migrations.AlterField(
            model_name="step",
            name="kind",
            field=models.CharField(
                choices=[("message", "Message"), ("reply", "Reply"), ("summary", "Summary"), ("failure", "Failure")],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="UsageDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(help_text="In UTC.")),
                ("assistant", models.CharField(max_length=100)),
                (
                    "model",
                    models.CharField(blank=True, help_text="Empty in the row that counts actions.", max_length=100),
                ),
                ("calls", models.BigIntegerField(default=0)),
                ("failures", models.BigIntegerField(default=0)),
                ("estimated", models.BigIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("cached_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("cost_picodollars", models.BigIntegerField(default=0)),
                ("actions", models.BigIntegerField(default=0)),
                ("first_token_times", models.BinaryField(default=b"", help_text="See `agents.usage.histograms`.")),
                ("latencies", models.BinaryField(default=b"")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("day", "assistant", "model"), name="one_row_per_day")],
            },
        ),
    ]
