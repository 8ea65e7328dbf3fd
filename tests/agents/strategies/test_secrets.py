"""A planner may repeat a secret argument of its run's calls."""

import json

import pytest

from approvals.models import Request
from tests.support import cast
from tests.support.cast import fresh, start, vote, work
from tests.support.upstream import call, completion

PIN = "pin-4711"


@pytest.fixture
def plans(model):
    """The first plan, and a pending one that was made after a call with the secret was rejected."""
    cast.http_tool(model, "pay", parameters={"properties": {"pin": {"writeOnly": True}}})
    cast.assistant(tools=["pay"], strategy="plan", review_plan=True)
    replies = [
        completion(text=json.dumps({"subtasks": [f"Pay with {PIN}", "Report"]})),
        [call("pay", {"pin": PIN})],
        completion(text="It was refused."),
        completion(text=json.dumps({"subtasks": [f"Check {PIN}", "Report"]})),
    ]
    model.on_prompt = lambda prompt: replies.pop(0)
    start(f"Pay the bill with {PIN}.")
    for decision in ("approve", "reject"):
        work()
        vote(Request.objects.get(status="pending"), decision)
    work()
    return list(Request.objects.filter(kind="plan").order_by("created_seq"))


def test_no_page_of_a_plan_or_its_run_shows_the_secret(plans, browse):
    ana, (first, second) = browse("ana"), plans
    paths = [f"{plan.get_absolute_url()}{part}" for plan in plans for part in ("", "/arguments", "/evidence")]
    pages = {path: ana.get(path).text for path in [*paths, f"/runs/{first.run}"]}
    pages["editor"] = ana.post(f"/desk/{second.pk}/edit", {"revision": 1}).text
    edit = {"revision": 1, "mode": "raw", "change": "review", "raw": '{"subtasks": ["Check [secret]"]}'}
    pages["diff"] = ana.post(f"/desk/{second.pk}/edit", edit).text
    assert [path for path, page in pages.items() if PIN in page or "[secret]" not in page] == []
    assert "differs from what the audit log has" not in pages[paths[-1]]


def test_an_edit_of_a_plan_keeps_the_secret_of_a_sub_task_that_it_leaves_alone(plans, browse):
    vote(plans[1], arguments={"subtasks": ["Tidy up", "Check [secret]", "Forget [secret]"]})
    assert fresh(plans[1]).current.arguments == {"subtasks": ["Tidy up", f"Check {PIN}", "Forget [secret]"]}
    assert PIN not in browse("ana").get(plans[1].get_absolute_url()).text
