import threading

from playwright.sync_api import expect

from tests.support.cast import start
from tests.support.upstream import delta, sse


def test_a_failed_run_is_resumed_and_its_text_shows_as_it_is_written(model, server, visit):
    seen = threading.Event()

    def pieces():
        yield sse(delta(content="<b>The first</b> half "), end=False)
        seen.wait(60)
        yield sse(delta("stop", content="and the rest."))

    model.turns, run = [(401, {"error": "Wrong key"})], start()
    page = visit(server.start().link("bot"))
    page.goto(server.url + run.get_absolute_url())
    expect(page.locator("#run-end")).to_contain_text("Wrong key")
    model.turns = [(200, pieces())]
    page.get_by_role("button", name="Resume from this step").click()
    expect(page.locator("#draft")).to_have_text("<b>The first</b> half")
    seen.set()
    expect(page.locator("#status")).to_have_text("Completed")
    expect(page.locator("#step-3")).to_contain_text("first token after")
