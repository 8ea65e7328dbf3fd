import csv
import io

import pytest

from approvals.actions.people import UserSpec, save_user
from approvals.models import AuditEntry
from approvals.oversight.grants import _since
from tests.support.cast import actor, configure, external_tool, reviewer, rule


def rows(client):
    text = client.get("/oversight/access.csv").getvalue().decode("utf-8-sig")
    return {(row["reviewer"], row["group"]): row for row in csv.DictReader(io.StringIO(text))}


def latest():
    return str(AuditEntry.objects.filter(subject="user:ben").latest("seq").seq)


def test_it_lists_what_each_active_reviewer_can_approve(browse):
    configure(groups=[{"name": "legal"}], users=[{"username": "cleo", "roles": ["reviewer"], "active": False}])
    external_tool("payroll", group="finance")
    external_tool("refund")
    rule("review", "true", "large", group="finance")
    rule("review", "true", "contracts", group="legal", escalate_to="finance", escalate_after=60)
    found = {key: (row["tools"], row["rules"], row["escalations"]) for key, row in rows(browse("audrey")).items()}
    assert found == {
        ("ana", ""): ("refund", "", ""),
        ("ana", "finance"): ("payroll", "large", "contracts"),
        ("ben", ""): ("refund", "", ""),
    }
    page = browse("root").get("/oversight/access").text
    assert ("no active reviewer: legal." in page, "Tools: payroll" in page) == (True, True)


@pytest.mark.both_databases
def test_since_is_the_start_of_the_last_unbroken_spell(browse):
    def since():
        found = rows(browse("audrey"))
        return [found["ben", group]["audit_entry"] for group in ("", "finance")]

    made = latest()
    reviewer("ben", "finance")
    reviewer("ben")
    save_user(UserSpec(username="ben", roles=["reviewer"], groups=["finance"]), actor=actor("root"))
    rejoined = latest()
    reviewer("ben", "finance", email="ben@example.com")
    assert since() == [made, rejoined]
    assert rows(browse("audrey"))["ben", "finance"]["given_by"] == "root"
    reviewer("ben", "finance", active=False)
    reviewer("ben", "finance", active=True)
    assert since() == [latest()] * 2


def test_an_erased_change_leaves_only_a_latest_date(people):
    reviewer("ben", "finance")
    reviewer("ben", "finance", email="ben@example.com")
    history = list(AuditEntry.objects.filter(subject="user:ben").order_by("seq"))
    history[1].details = ""
    since = _since("finance", history)
    assert (since.entry, since.is_exact) == (history[1], False)
    assert _since("legal", history) is None
