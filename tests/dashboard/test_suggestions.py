from playwright.sync_api import expect

from tests.issues.helpers import issue, issue_of, merge, store, suggest, suggestions
from tests.support.browsers import wait_until_live


def begin(project, count):
    reports = [{"description": f"Fault <b>{name}</b>", "tool_name": name} for name in "abcdef"[:count]]
    return [issue_of(project, id) for id in store(project, reports)]


def test_the_queue_is_cleared_by_key_and_a_merge_is_undone(project, open_page, assert_accessible):
    a, b, c, d = begin(project, 4)
    suggest(project, (b, a, 0.9), (d, c, 0.8))
    page = open_page(project, "/issues")
    page.get_by_role("link", name="2 suggested merges").click()
    wait_until_live(page)
    assert_accessible(page)

    # A better suggestion arrives unseen, and the key is held down.
    suggest(project, (c, a, 1))
    page.keyboard.down("m")
    expect(page.locator(".pair h3")).to_have_text(["Fault <b>c</b>", "Fault <b>a</b>"])
    page.keyboard.down("m")
    page.keyboard.up("m")
    page.keyboard.press("s")
    expect(page.locator(".pair h3")).to_have_text(["Fault <b>d</b>", "Fault <b>c</b>"])
    assert [issue(project, id)["id"] for id in (b, c)] == [a, c]
    assert suggestions(project) == [(d, c, 0.8)]

    page.goto(f"/issues/{a}")
    page.get_by_role("button", name="Unmerge").click()
    expect(page.get_by_role("button", name="Unmerge")).to_have_count(0)
    assert issue(project, b)["id"] == b


def test_a_pair_that_has_changed_since_it_was_shown_is_not_merged(project, open_page):
    a, b, c = begin(project, 3)
    suggest(project, (c, b, 0.9))
    page = open_page(project, "/suggestions")
    merge(project, a, b)

    page.keyboard.press("m")

    expect(page.get_by_role("alert").filter(has_text="no longer")).to_be_visible()
    expect(page.locator(".pair h3")).to_have_text(["Fault <b>c</b>", "Fault <b>a</b>"])
    assert issue(project, c)["id"] == c
