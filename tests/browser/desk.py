"""A reviewer at the desk."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}


class Desk:
    def __init__(self, page):
        self.page, self.rows, self.toasts = page, page.locator("#list .row"), page.locator("#toasts")
        expect(page.locator("#connection")).to_have_text("Live")

    def row(self, request):
        return self.page.locator(f'.row[data-id="{request.pk}"]')

    def reads(self, request):
        """Waits until the request is open, and may be decided."""
        expect(self.page.locator(f'#detail[data-id="{request.pk}"][aria-busy="false"]')).to_be_visible()
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name, within="body"):
        return self.page.locator(within).get_by_role("button", name=name, exact=True)

    def stop_the_clock(self):
        """From now on the page's time passes only in `wait`, so that no test races the three seconds."""
        self.page.clock.pause_at(self.page.evaluate("Date.now()") / 1000 + 10)

    def wait(self, seconds):
        self.page.clock.run_for(int(seconds * 1000))
