"""Agents' mistakes do not inflate what the overview says is waiting."""

from playwright.sync_api import expect

from tests.issues.helpers import grouped, update
from tests.support.browsers import headlines

MISTAKE = {"category": "tool_error", "failure_kind": "invalid_call", "problem_key": "path", "environment": "live"}


def test_unresolved_figures_leave_out_mistakes(project, open_page):
    (deleted, mistake), *_ = [grouped(project, "path is required", **MISTAKE) for _ in range(3)]
    grouped(project, "No such portfolio", category="tool_error", failure_kind="rejected_input")
    _, fault = grouped(project, "The price is stale", category="tool_error", severity="low", environment="live")

    page = open_page(project, "/")
    urgent, reports, issues, oldest = (page.locator(".stat").nth(place) for place in range(4))
    for stat, figure in ((urgent, "0"), (reports, "1"), (issues, "1")):
        expect(stat.locator("strong")).to_have_text(figure)
    expect(reports).to_contain_text("Not counting 4 agent mistakes")
    assert oldest.get_attribute("href").endswith(f"/issues/{fault}")

    project.http.delete(f"/api/feedback/{deleted}")
    expect(reports).to_contain_text("Not counting 3 agent mistakes")
    page.goto(f"{page.url}?environment=live")
    expect(reports).to_contain_text("Not counting 2 agent mistakes")
    reports.click()
    expect(headlines(page)).to_have_text(["The price is stale"])

    update(project, mistake, "status: DISMISSED")
    page = open_page(project, "/")
    expect(page.locator(".stat").nth(1)).to_contain_text("Not counting 1 agent mistake")
    expect(page.locator(".stat strong").nth(1)).to_have_text("1")
