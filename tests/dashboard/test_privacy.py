"""Erasing, deleting and the privacy settings, in a browser."""

from playwright.sync_api import expect

from tests.support.servers import eventually


def confirm(page, question):
    expect(page.locator("#confirm")).to_contain_text(question)
    page.get_by_role("button", name="Confirm").click()


def test_a_person_is_erased_once_the_counts_are_confirmed(project, open_page):
    project.submit("No invoice for Jane Doe")
    project.submit("No invoice")
    page = open_page(project, "/privacy")
    page.get_by_label("Text or user id").fill("jane doe")
    page.get_by_role("button", name="Find and erase").click()
    expect(page.locator("#confirm")).to_be_visible()
    assert project.get()["total"] == 2
    confirm(page, "1 report, 0 calls")
    expect(page.locator("#toasts")).to_contain_text("Erased")
    assert project.get()["total"] == 1

    for scrubs in (False, True):
        page.get_by_label("Scrub e-mail").set_checked(scrubs)
        page.get_by_label("Days to keep").fill("30")
        page.get_by_role("button", name="Save settings").click()
        confirm(page, "Save these settings?")
        saved = {"scrub_personal_data": scrubs, "retention_days": 30}.items()
        eventually(lambda saved=saved: saved <= project.http.get("/api/project").json().items())
        page.reload()


def test_a_comment_and_selected_reports_are_deleted(project, open_page):
    issue = project.grouped(project.submit(tool_name="a"))["issue_id"]
    project.submit(tool_name="b")
    project.http.post(f"/api/issues/{issue}/comments", json={"text": "Oops"})
    page = open_page(project, f"/issues/{issue}")
    page.get_by_role("button", name="Delete the comment").click()
    confirm(page, "Delete this comment")
    expect(page.locator("#activity")).not_to_contain_text("Oops")

    page.goto("/feedback?tool_name=a")
    page.locator("#choose-all").check()
    page.locator("#delete-selected").click()
    confirm(page, "Delete 1 report for good?")
    expect(page.locator("#toasts")).to_contain_text("1 report deleted")
    assert [report["tool_name"] for report in project.get()["items"]] == ["b"]
