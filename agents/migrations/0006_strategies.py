from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def _each_run_is_its_own_tree(apps: Any, editor: Any) -> None:
    apps.get_model("agents", "Run").objects.update(tree=models.F("id"))


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0005_mail_merge"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="assistant",
            name="critic",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistant",
            name="max_depth",
            field=models.PositiveIntegerField(default=5, help_text="plan: how often a failure may be planned around."),
        ),
        migrations.AddField(
            model_name="assistant",
            name="max_subtasks",
            field=models.PositiveIntegerField(default=20, help_text="The most in one plan."),
        ),
        migrations.AddField(
            model_name="assistant",
            name="memory",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistant",
            name="parallel",
            field=models.PositiveIntegerField(
                blank=True, help_text="Default: 3 for fanout, 1 for orchestrate.", null=True
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="planner",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistant",
            name="retries",
            field=models.PositiveIntegerField(
                default=2, help_text="For each sub-task. In orchestrate, the critic's rounds."
            ),
        ),
        migrations.AddField(
            model_name="assistant",
            name="review_plan",
            field=models.BooleanField(default=False, help_text="A person reviews each plan before it is followed."),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="critic",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="max_depth",
            field=models.PositiveIntegerField(default=5, help_text="plan: how often a failure may be planned around."),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="max_subtasks",
            field=models.PositiveIntegerField(default=20, help_text="The most in one plan."),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="memory",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="parallel",
            field=models.PositiveIntegerField(
                blank=True, help_text="Default: 3 for fanout, 1 for orchestrate.", null=True
            ),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="planner",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="retries",
            field=models.PositiveIntegerField(
                default=2, help_text="For each sub-task. In orchestrate, the critic's rounds."
            ),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="review_plan",
            field=models.BooleanField(default=False, help_text="A person reviews each plan before it is followed."),
        ),
        migrations.AddField(
            model_name="run",
            name="place",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="run",
            name="steps_taken",
            field=models.PositiveIntegerField(default=0, help_text="By its whole tree, since its last message."),
        ),
        migrations.AddField(
            model_name="run",
            name="strategy",
            field=models.CharField(
                choices=[
                    ("converse", "Converse"),
                    ("plan", "Plan"),
                    ("fanout", "Fanout"),
                    ("orchestrate", "Orchestrate"),
                ],
                default="converse",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="tree",
            field=models.UUIDField(help_text="The run at the top, which is the one that somebody started.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="trial_model",
            field=models.ForeignKey(
                db_index=False,
                help_text="See `sayso compare`.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents.model",
            ),
        ),
        migrations.AlterField(
            model_name="assistant",
            name="strategy",
            field=models.CharField(
                choices=[
                    ("converse", "Converse"),
                    ("plan", "Plan"),
                    ("fanout", "Fanout"),
                    ("orchestrate", "Orchestrate"),
                ],
                default="converse",
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="assistantversion",
            name="strategy",
            field=models.CharField(
                choices=[
                    ("converse", "Converse"),
                    ("plan", "Plan"),
                    ("fanout", "Fanout"),
                    ("orchestrate", "Orchestrate"),
                ],
                default="converse",
                max_length=20,
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("tree", "place"), name="one_run_per_place"),
        ),
        migrations.RunPython(_each_run_is_its_own_tree),
    ]
