"""Opens the audit log, and has the database itself refuse what no action may do.

SQLite drops a table's triggers when a migration rebuilds the table. The tests of the guards catch that.
"""

import uuid
from typing import Any

from django.db import migrations

_TRANSITIONS = {
    "pending": "approved rejected answered expired cancelled unknown",  # unknown: when a backup is restored
    "approved": "executing expired cancelled pending rejected unknown",
    "executing": "succeeded failed unknown",
    "unknown": "succeeded failed",
}
_ALLOWED = ", ".join(f"'{old}>{new}'" for old, news in _TRANSITIONS.items() for new in news.split())
_HEADER = (
    "seq format at actor actor_kind via action subject request revision run arguments_digest details_digest prev hash"
)
_HEADER_CHANGES = " OR ".join(f'NEW."{name}" {{differs}} OLD."{name}"' for name in _HEADER.split())

# name: (event, table, the condition under which it is refused)
_GUARDS = {
    "audit_entries_are_never_deleted": ("DELETE", "auditentry", "1 = 1"),
    "audit_entries_can_only_be_erased": (
        "UPDATE",
        "auditentry",
        f"{_HEADER_CHANGES} OR NEW.details <> '' OR NEW.salt <> ''",
    ),
    "the_audit_head_only_moves_on": ("UPDATE", "audithead", "NEW.log <> OLD.log OR NEW.seq <= OLD.seq"),
    "requests_start_pending": ("INSERT", "request", "NEW.status <> 'pending'"),
    "statuses_follow_the_transitions": (
        "UPDATE",
        "request",
        f"NEW.status <> OLD.status AND OLD.status || '>' || NEW.status NOT IN ({_ALLOWED})",
    ),
    "only_a_pending_request_is_revised": (
        "UPDATE",
        "request",
        "NEW.tool <> OLD.tool OR (NEW.current_id <> OLD.current_id AND NEW.status <> 'pending')",
    ),
    "approval_needs_a_decision_on_the_revision": (
        "UPDATE",
        "request",
        "NEW.status = 'approved' AND NOT EXISTS "
        "(SELECT 1 FROM approvals_decision WHERE revision_id = NEW.current_id AND choice = 'approve')",
    ),
    "revisions_can_only_be_erased": (
        "UPDATE",
        "revision",
        "NEW.arguments_json <> OLD.arguments_json AND NEW.arguments_json <> ''",
    ),
}


def _add_guards(apps: Any, editor: Any) -> None:
    for name, (event, table, condition) in _GUARDS.items():
        trigger = f"CREATE TRIGGER {name} BEFORE {event} ON approvals_{table} FOR EACH ROW"
        if editor.connection.vendor == "sqlite":
            when = condition.format(differs="IS NOT")
            editor.execute(f"{trigger} WHEN {when} BEGIN SELECT RAISE(ABORT, '{name}'); END", None)
        else:
            _add_function(editor, name, condition.format(differs="IS DISTINCT FROM"))
            editor.execute(f"{trigger} EXECUTE FUNCTION {name}()", None)
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "CREATE TRIGGER audit_entries_are_never_truncated BEFORE TRUNCATE ON approvals_auditentry "
            "EXECUTE FUNCTION audit_entries_are_never_deleted()",
            None,
        )


def _add_function(editor: Any, name: str, condition: str) -> None:
    editor.execute(
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF {condition} THEN RAISE integrity_constraint_violation USING MESSAGE = '{name}'; END IF; "
        "RETURN NEW; END $$",
        None,
    )


def _open_log(apps: Any, editor: Any) -> None:
    apps.get_model("approvals", "AuditHead").objects.create(log=uuid.uuid4(), seq=0, hash="0" * 64)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]
    operations = [migrations.RunPython(_add_guards), migrations.RunPython(_open_log)]
