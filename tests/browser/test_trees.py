from playwright.sync_api import expect

from approvals.models import Request
from tests.support import cast
from tests.support.services import eventually
from tests.support.team import Team


def test_a_plan_is_reordered_in_the_form_and_its_tree_grows_live(model, sit, server, visit):
    cast.assistant(strategy="plan", review_plan=True)
    Team(model).plans = [["dropped", "second", "refund 1"]]
    run = cast.start()
    desk, watcher = sit(), visit(server.link("bot"))
    watcher.goto(server.url + run.get_absolute_url())
    plan = eventually(Request.objects.first)
    desk.page.goto(server.url + plan.get_absolute_url())
    desk.reads(plan).press("e")
    desk.button("Move up: subtasks[2]").click()
    expect(desk.page.get_by_label("item 2", exact=True)).to_have_value("refund 1")
    desk.button("Remove: subtasks[0]").click()
    expect(desk.page.get_by_label("item 1", exact=True)).to_have_value("refund 1")
    desk.button("Review the changes").click()
    desk.button("Approve with these changes").click()

    states = watcher.locator(".node > .heading .pill")
    expect(states).to_have_text(["Waiting", "Not started"])
    cast.vote(Request.objects.get(kind="action"))
    expect(states).to_have_text(["Completed", "Completed"])
    expect(watcher.locator(".node").first).to_contain_text("200 tokens in, 20 out")
    expect(watcher.locator(".step").last).to_contain_text("Merged.")
