"""Triggers count the open requests, so the count is right whoever writes them."""

from typing import Any

from django.db import migrations, models

_KEY = ("status", "requester_id", "executor", "like_tool", "deciders", "excused")
_COLUMNS = ", ".join(_KEY)
_OPEN = "('pending', 'approved', 'executing', 'unknown')"
_IS_OLD = " AND ".join(f"{name} = OLD.{name}" for name in _KEY)
_COUNT_OLD_OUT = (
    f"DELETE FROM approvals_opencount WHERE {_IS_OLD} AND count = 1; "
    f"UPDATE approvals_opencount SET count = count - 1 WHERE {_IS_OLD};"
)
_COUNT_NEW_IN = (
    f"INSERT INTO approvals_opencount ({_COLUMNS}, count) "
    f"SELECT {', '.join(f'NEW.{name}' for name in _KEY)}, 1 WHERE NEW.status IN {_OPEN} "
    f"ON CONFLICT ({_COLUMNS}) DO UPDATE SET count = approvals_opencount.count + 1;"
)
_TRIGGERS = {
    "new_requests_are_counted": ("INSERT", _COUNT_NEW_IN),
    "changed_requests_are_counted": (f"UPDATE OF {_COLUMNS}", f"{_COUNT_OLD_OUT} {_COUNT_NEW_IN}"),
    "deleted_requests_are_not_counted": ("DELETE", _COUNT_OLD_OUT),
}


def _start_counting(apps: Any, editor: Any) -> None:
    editor.execute(
        f"INSERT INTO approvals_opencount ({_COLUMNS}, count) "
        f"SELECT {_COLUMNS}, count(*) FROM approvals_request WHERE status IN {_OPEN} GROUP BY {_COLUMNS}",
        None,
    )
    for name, (event, statements) in _TRIGGERS.items():
        trigger = f"CREATE TRIGGER {name} AFTER {event} ON approvals_request FOR EACH ROW"
        if editor.connection.vendor == "sqlite":
            editor.execute(f"{trigger} BEGIN {statements} END", None)
        else:
            body = f"BEGIN {statements} RETURN NULL; END"
            editor.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$", None)
            editor.execute(f"{trigger} EXECUTE FUNCTION {name}()", None)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0011_heartbeats_and_retired_groups"),
    ]

    operations = [
        migrations.CreateModel(
            name="OpenCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                ("requester_id", models.BigIntegerField()),
                (
                    "executor",
                    models.CharField(choices=[("worker", "Worker"), ("requester", "Requester")], max_length=10),
                ),
                ("like_tool", models.CharField(max_length=128)),
                ("deciders", models.TextField()),
                ("excused", models.TextField()),
                ("count", models.IntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("status", "requester_id", "executor", "like_tool", "deciders", "excused"),
                        name="one_open_count",
                    )
                ],
            },
        ),
        migrations.RunPython(_start_counting),
    ]
