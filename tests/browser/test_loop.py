from playwright.sync_api import expect

from tests.support import cast
from tests.support.upstream import call


def test_a_run_is_started_and_its_request_arrives_is_edited_and_runs(visit, server):
    queue = visit(server.start("--demo").printed_link)
    expect(queue.locator("#pending .row")).to_have_count(3)
    queue.evaluate("window.neverReloaded = true")

    run = queue.context.new_page()
    run.goto(f"{server.url}/runs/new")
    run.get_by_label("Task").fill("Order A-20 leaks. Refund $100.")
    run.get_by_role("button", name="Start").click()

    row = queue.locator("#pending .row", has_text="A-20")
    expect(row).to_be_visible()
    assert queue.evaluate("window.neverReloaded")
    row.click()
    queue.get_by_text("Edit", exact=True).click()
    arguments = queue.get_by_label("Arguments")
    arguments.fill(arguments.input_value().replace("100.0", "40"))
    queue.get_by_role("button", name="Approve with these changes").click()

    queue.locator("#pending .row", has_text="send_email").click()
    queue.get_by_role("button", name="Approve", exact=True).click()
    expect(run.locator("#status")).to_have_text("Completed")
    expect(run.get_by_text("Refunded $40.00 on A-20.")).to_be_visible()
    run.get_by_role("link", name="Shop").click()
    expect(run.locator("#A-20")).to_contain_text("$40.00")


def test_case_12_a_question_outlives_its_tab(visit, model, server):
    model.turns = [[call("ask_person", {"question": "Which order?"})]]
    run = cast.start()
    first = visit(server.start().link("ana"))
    first.get_by_text("Which order?").click()
    first.reload()
    first.close()

    second = visit(server.link("ben"))
    second.get_by_text("Which order?").click()
    second.get_by_label("Answer").fill("A-17")
    second.get_by_role("button", name="Answer").click()
    assert server.api("bot").get(f"/runs/{run.pk}?wait=60").json()["status"] == "completed"
    assert model.told == ["The person answered: A-17"]
