"""What browser tests ask of a page."""

import re

from playwright.sync_api import expect

from tests.support import programs


def assert_accessible(page):
    """axe finds nothing serious or critical."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((programs.node_modules() / "axe-core/axe.min.js").read_text())
    # Preloading would fetch the style sheets in a way that the content security policy forbids.
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']}).then(found => found.violations)")
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not serious, [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in serious]


def assert_fits(page):
    """Nothing makes the page scroll sideways."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url


def wait_until_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def headlines(page):
    return page.locator("#list .headline")


def row(page, row_id):
    return page.locator(f"#row-{row_id}")


def confirm(page):
    page.get_by_role("button", name="Confirm").click()


def notice(page, text):
    return page.locator(".toast", has_text=text)


def undo(page, text):
    notice(page, text).get_by_role("button", name="Undo").click()
    expect(page.locator(".toast").last).to_contain_text(re.compile(f"Undone: .*{re.escape(text)}"))


def submit_rows(project, count):
    """Submit reports, and return their ids in the order of the list, whose first row reads "row 0"."""
    return [project.submit(f"row {number}") for number in reversed(range(count))][::-1]


def statuses(project, ids):
    return " ".join(project.report(each)["status"] for each in ids)
