"""Quorums, hand-overs, the stop switch and the rule editor, as people meet them."""

from playwright.sync_api import expect

from approvals.models import Rule
from tests.support.cast import file, fresh, refund_of, reviewer, rule, vote
from tests.support.services import eventually


def test_two_people_approve_each_with_a_comment(sit):
    reviewer("ben", "finance")
    rule("review", "true", approvals=2, group="finance", comment=True)
    request = file()
    ana, ben = sit().reads(request), sit("ben").reads(request)
    ana.press("a")
    expect(ana.page.locator("#note")).to_be_focused()
    ana.page.keyboard.type("Seen the invoice.")
    ana.press("Enter", "a")
    expect(ana.toasts).to_contain_text("Your approval is in, and it needs more")
    expect(ben.page.locator("#state")).to_contain_text("ana approved: Seen the invoice.")
    expect(ben.page.locator("#state")).to_contain_text("1 of 2")
    ben.press("r", "Enter")
    expect(ben.page.locator("#reject-dialog")).to_be_visible()
    ben.button("Cancel", "#reject-dialog").click()
    ben.page.fill("#note", "Me too.")
    ben.button("Approve", "#detail").click()
    eventually(lambda: fresh(request).status == "approved")


def test_handing_over(sit):
    file()
    request = file(risk="high")
    ana, ben = sit().reads(request), sit("ben")
    ana.press("h")
    ana.page.get_by_role("combobox", name="To").select_option("ben")
    ana.page.fill("#handover-note", "Your customer.")
    ana.press("Enter")
    expect(ben.row(request)).to_contain_text("For ben")
    expect(ben.page.locator("#state")).to_contain_text("ana handed this to ben. Your customer.")
    expect(ana.page.locator("[data-view=mine] .count")).to_have_text("1")


def test_the_stop_switch_shows_live(sit, server, visit):
    request = file()
    ben, page = sit("ben").reads(request), visit(server.link("root"))
    page.goto(f"{server.url}/stop")
    page.get_by_label("Why").fill("Incident 7")
    page.get_by_role("button", name="Stop it now").click()
    expect(ben.page.locator("#stops")).to_contain_text("Nothing runs: Incident 7")
    expect(ben.page.locator("#state")).to_contain_text("won't run until it is lifted")
    page.get_by_role("button", name="Lift").click()
    expect(ben.page.locator("#stops")).to_be_empty()


def test_the_rule_editor_checks_tries_and_replays_before_saving(people, server, visit):
    vote(file(refund_of(30)), "reject"), vote(file(refund_of(90))), vote(file(refund_of(40)))
    page = visit(server.start().link("root"))
    page.goto(f"{server.url}/admin/approvals/rule/add/")
    page.get_by_label("Name:").fill("small")
    page.get_by_label("When:").fill("tool == 'refund' &&\n  arg.amount <= 50")
    expect(page.locator("#rule-state")).to_contain_text("line 2, column 6")
    page.get_by_label("When:").fill("tool == 'refund' &&\n  args.amount <= 50")
    page.get_by_label("Then:").select_option("allow")
    expect(page.get_by_label("Approvals:")).to_be_hidden()
    expect(page.locator("#tried")).to_contain_text("With all the rules, it is allowed.")
    page.locator("#id_limit_max").fill("5")
    page.locator("#id_limit_window").fill("60")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#findings")).to_contain_text("2 more would have been allowed; people rejected 1 of them.")
    assert not Rule.objects.exists()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".success")).to_be_visible()
    assert Rule.objects.get().terms == {"limit": [{"max": 5, "window": 60}]}
