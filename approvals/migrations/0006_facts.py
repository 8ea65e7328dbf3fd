from typing import Any

from django.db import migrations, models

from approvals.migrations._triggers import keeping_triggers, replace_guard


def _guard_facts(apps: Any, editor: Any) -> None:
    changes = (f"(NEW.{name} <> OLD.{name} AND NEW.{name} <> '')" for name in ("arguments_json", "facts_json"))
    replace_guard(editor, "revisions_can_only_be_erased", "UPDATE", "revision", " OR ".join(changes))


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0005_quorum_guard"),
    ]

    operations = [
        *keeping_triggers(
            migrations.AddField(
                model_name="revision",
                name="facts_json",
                field=models.TextField(blank=True, default="", help_text="What its tool's lookups gave."),
            ),
            migrations.AddField(
                model_name="tool",
                name="facts",
                field=models.JSONField(blank=True, default=dict, help_text="Lookups for reviewers and rules, by name."),
            ),
            migrations.AddIndex(
                model_name="request",
                index=models.Index(fields=["tool", "created_seq"], name="requests_of_a_tool"),
            ),
        ),
        migrations.RunPython(_guard_facts),
    ]
