"""Undo, notes and notices hold on a slow link and a small screen, and beside a colleague."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import Route, expect

from tests.dashboard.test_changes import notes
from tests.dashboard.test_suggestions import begin
from tests.issues.helpers import issue, merge, update
from tests.support.browsers import assert_accessible, confirm, notice, row, statuses, submit_rows, undo


@contextmanager
def slow_link(page, ending=Route.continue_):
    """Hold back the first change until the block ends, however long that takes."""
    held = []
    page.route("**/graphql*", lambda route: held.append(route), times=1)
    yield
    expect(notice(page, "Saving…")).to_be_visible()
    ending(*held)


def test_undo_reaches_the_change_that_it_was_meant_for(project, open_page):
    ids = submit_rows(project, 3)
    page = open_page(project, "/feedback")
    page.keyboard.type("ja")
    expect(notice(page, "“row 0” marked as acknowledged")).to_be_visible()

    # The note is saved, the same row is dismissed twice, and only the dismissal is undone.
    with slow_link(page):
        page.keyboard.type("jnmine")
        page.keyboard.press("Control+Enter")
        page.keyboard.type("ddz")
    expect(notice(page, "Undone: “row 1” marked as dismissed")).to_be_visible()
    assert (statuses(project, ids), notes(project, ids)) == ("acknowledged new new", [None, "mine", None])

    page.keyboard.type("ka")
    expect(notice(page, "“row 0” was already marked as acknowledged")).to_be_visible()
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)

    # A link waits for the change, whose Undo then follows it to the next page.
    with slow_link(page):
        page.keyboard.type("jjr\n")
    page.wait_for_url(f"**/{ids[2]}")
    undo(page, "“row 2” marked as resolved")

    page.get_by_role("link", name="Recent changes").click()
    changes = page.locator("#changes .brief")
    expect(changes).to_contain_text(["Undone", "Undone", "1 report edited: note", "row 0"])
    changes.last.get_by_role("button", name="Undo").click()
    expect(changes.last).to_contain_text("Undone")
    assert statuses(project, ids) == "new new new"


@pytest.mark.slow
def test_undo_does_not_reach_past_a_change_that_failed_or_was_cancelled(project, open_page):
    ids = submit_rows(project, 2)
    project.http.patch(f"/api/feedback/{ids[1]}", json={"resolution_notes": "older"})
    page = open_page(project, "/feedback", tolerated=["net::ERR_FAILED"])
    page.keyboard.type("ja")
    expect(notice(page, "marked as acknowledged")).to_be_visible()

    with slow_link(page, ending=Route.abort):
        page.keyboard.type("jdz")
    expect(notice(page, "Nothing was undone")).to_be_visible()

    page.keyboard.press("x")
    page.get_by_label("A note for all of them").fill("newer")
    page.keyboard.press("Escape")
    with slow_link(page):
        page.keyboard.type("rz")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("A note for all of them")).to_have_value("newer")
    page.keyboard.press("Escape")
    page.keyboard.type("jjr")
    expect(notice(page, "“row 1” marked as resolved")).to_be_visible()
    assert statuses(project, ids) == "acknowledged resolved"


def test_a_selection_keeps_every_note_and_spares_a_colleagues_status(project, open_page):
    ids = submit_rows(project, 4)
    page = open_page(project, "/feedback")
    page.keyboard.type("jx")
    page.get_by_label("A note for all of them").fill("shared")
    row(page, ids[0]).get_by_role("checkbox").click()
    page.keyboard.type("xjxnown")
    for id in ids[2:]:
        row(page, id).get_by_role("checkbox").click()
    # The owner's own change is no conflict.
    row(page, ids[3]).get_by_label("Status").select_option("ACKNOWLEDGED")
    project.http.patch(f"/api/feedback/{ids[2]}", json={"status": "dismissed"})
    page.get_by_role("button", name="Resolve", exact=True).click()

    expect(notice(page, "Left alone: 1 report whose status changed")).to_be_visible()
    assert statuses(project, ids) == "resolved resolved dismissed resolved"
    assert notes(project, ids) == ["shared", "own", None, "shared"]
    undo(page, "3 reports marked as resolved, with 1 typed note")
    assert (statuses(project, ids), notes(project, ids)) == ("new new dismissed acknowledged", [None] * 4)


def test_drafts_follow_an_issue_that_a_colleague_merges(project, open_page):
    survivor, merged = begin(project, 2)
    page = open_page(project, f"/issues/{merged}")
    page.get_by_label("Public note").fill("Retry")
    page.get_by_label("Comment").fill("half a ")

    merge(project, survivor, merged)
    expect(notice(page, "Your draft is here")).to_be_visible()
    page.keyboard.type("draft")
    page.reload()

    expect(page.get_by_label("Comment")).to_have_value("half a draft")
    page.get_by_label("Public note").press("Control+Enter")
    expect(notice(page, "Public note saved")).to_be_visible()
    assert [issue(project, survivor)[name] for name in ("status", "publicNote")] == ["NEW", "Retry"]


@pytest.mark.parametrize("size", [(390, 720), pytest.param((1280, 800), marks=pytest.mark.slow)])
def test_nothing_covers_the_current_row(project, open_page, size):
    submit_rows(project, 16)
    page = open_page(project, "/feedback", viewport=dict(zip(("width", "height"), size, strict=True)))
    # The page scrolls in the frame in which a notice or the bar appears, so this waits for that frame to be drawn.
    is_clear = """async () => {
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        return document.querySelector("[data-current]").getBoundingClientRect().bottom
            <= document.getElementById("dock").getBoundingClientRect().top;
    }"""

    for number in (3, 7, 11, 15):
        page.keyboard.type("jjjjd")
        expect(notice(page, f"“row {number}” marked as dismissed")).to_be_visible()
        expect(page.locator(".toast")).to_have_count(1)
        assert page.evaluate(is_clear)
    page.keyboard.press("x")
    assert page.evaluate(is_clear)
    assert_accessible(page)


def test_what_is_typed_while_a_comment_is_sent_starts_the_next(project, open_page):
    page = open_page(project, f"/issues/{project.grouped(project.submit())['issue_id']}")
    page.get_by_label("Comment", exact=True).fill("First\nthought")
    with slow_link(page):
        page.keyboard.press("Control+Enter")
        page.keyboard.type("Also check")
    expect(page.locator("#activity .prose")).to_have_text("First thought")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Also check")
    page.reload()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Also check")


def test_a_merge_asks_again_or_stops_when_a_colleague_changes_its_issues(project, open_page):
    other, *chosen = begin(project, 3)
    page = open_page(project, "/issues", tolerated=["404"])
    dialog = page.get_by_role("dialog")
    for id in chosen:
        row(page, id).get_by_role("checkbox").click()
    page.locator("#merge").click()
    dialog.locator(f"[value='{chosen[1]}']").check()

    update(project, chosen[0], 'publicNote: "Retry"')
    confirm(page)
    expect(dialog).to_contain_text("Someone has changed these issues")
    expect(dialog.locator(":checked")).to_have_value(chosen[1])
    expect(dialog.locator(".published:visible")).to_have_text("Retry")

    merge(project, other, chosen[1])
    confirm(page)
    expect(notice(page, "merged or deleted meanwhile")).to_be_visible()
    assert issue(project, chosen[0])["id"] == chosen[0]


def test_a_bulk_note_asks_again_about_a_note_written_while_it_asked(project, open_page):
    ids = submit_rows(project, 2)
    project.http.patch(f"/api/feedback/{ids[0]}", json={"resolution_notes": "older"})
    page = open_page(project, "/feedback")
    page.get_by_label("Select all on this page").click()
    page.get_by_label("A note for all of them").fill("shared")
    page.get_by_role("button", name="Resolve", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("replaces 1 other note.")

    project.http.patch(f"/api/feedback/{ids[1]}", json={"resolution_notes": "newer"})
    confirm(page)

    expect(page.get_by_role("dialog")).to_contain_text("replaces 2 other notes.")
    assert notes(project, ids) == ["older", "newer"]


def test_leaving_during_a_save_offers_no_undo_of_the_change_before(project, open_page):
    ids = submit_rows(project, 2)
    page = open_page(project, "/feedback")
    page.on("dialog", lambda dialog: dialog.accept())
    page.keyboard.type("ja")
    expect(notice(page, "“row 0” marked as acknowledged")).to_be_visible()

    with slow_link(page, ending=lambda _: page.reload()):
        page.keyboard.type("jd")

    expect(page.locator(".toast")).to_contain_text("You left before")
    page.keyboard.press("z")
    expect(notice(page, "Nothing was undone")).to_be_visible()
    assert project.report(ids[0])["status"] == "acknowledged"
