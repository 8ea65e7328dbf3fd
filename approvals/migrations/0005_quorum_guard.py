"""Has the database count a quorum too, and fills in what earlier rows lack."""

from typing import Any

from django.core.management import call_command
from django.db import migrations
from django.db.models import F

from approvals.migrations._triggers import replace_guard

_TOO_FEW = (
    "NEW.status = 'approved' AND OLD.status <> 'approved' AND (NEW.approvals_needed < 1 OR NEW.approvals_needed > "
    "(SELECT count(*) FROM approvals_decision "
    "WHERE revision_id = NEW.current_id AND choice = 'approve' AND withdrawn_at IS NULL))"
)


def _count_quorums(apps: Any, editor: Any) -> None:
    replace_guard(editor, "approval_needs_a_decision_on_the_revision", "UPDATE", "request", _TOO_FEW)


def _add_cache(apps: Any, editor: Any) -> None:
    call_command("createcachetable", "approvals_cache", database=editor.connection.alias, verbosity=0)


def _fill_in(apps: Any, editor: Any) -> None:
    def objects(model: str) -> Any:
        return apps.get_model("approvals", model).objects

    seq = objects("AuditHead").get().seq
    objects("OutboxCursor").create(seq=seq)
    for rule in objects("Rule").all():
        values = {key: getattr(rule, key) for key in ("version", "when", "then", "terms", "active")}
        objects("RuleVersion").create(rule=rule, seq=seq, **values)
    objects("Request").update(declared_risk=F("risk"), like_tool=F("tool"))
    for name in objects("User").values_list("username", flat=True):
        approved = objects("Request").filter(kind="action", decided_by=name).exclude(status="rejected")
        approved.update(voters=[name])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_rules_people_notifications")]
    operations = [migrations.RunPython(step) for step in (_count_quorums, _add_cache, _fill_in)]
