"""The pages of alert rules, of a week and of projects."""

from playwright.sync_api import expect

from tests.alerts.receivers import Receiver, add_rule, rules_of
from tests.support.browsers import assert_fits, notice


def test_a_rule_is_added_tested_edited_and_deleted(project, open_page, assert_accessible):
    page = open_page(project, "/alerts", "instance")
    with Receiver() as receiver:
        page.get_by_label("Name", exact=True).fill("pager")
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("Severity").select_option("HIGH")
        page.get_by_role("textbox", name="Environment").fill("production")
        page.get_by_label("issue.regressed").check()
        page.get_by_role("button", name="Add rule").click()
        expect(page.locator("#reveal pre")).to_contain_text("whsec_")
        page.get_by_role("button", name="Done").click()

        rule = page.get_by_role("region", name="pager")
        rule.get_by_role("button", name="Send a test").click()
        expect(rule).to_contain_text("could not be reached")
        assert_accessible(page)
        receiver.start()
        rule.get_by_role("button", name="Send a test").click()
        expect(rule.locator("time")).to_be_visible()

    rule.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("issue.regressed")).to_be_checked()
    page.get_by_label("Tool", exact=True).fill("pay")
    page.get_by_role("button", name="Save rule").click()
    expect(rule).to_contain_text("pay")
    assert [(each["types"], each["filter"]) for each in rules_of(project)] == [
        (["issue.regressed"], {"environment": "production", "min_severity": "high", "tool_name": "pay"})
    ]
    rule.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("No alert rules")).to_be_visible()


def test_an_edit_keeps_the_criteria_that_the_form_lacks(project, open_page):
    made = add_rule(project, f"{project.server.url}/nowhere", name="W" * 100, filter={"assignee": "<b>ann</b>"})
    page = open_page(project, f"/alerts?edit={made.id}", viewport={"width": 375, "height": 700})
    page.get_by_label("summary.weekly").check()
    page.get_by_role("button", name="Save rule").click()
    expect(page.get_by_text("Rule saved")).to_be_visible()
    assert [(each["types"], each["filter"]) for each in rules_of(project)] == [(["summary.weekly"], made.filter)]
    assert_fits(page)


def test_the_overview_shows_any_week(project, open_page, assert_accessible):
    project.grouped(project.submit("the cache is stale"))
    page = open_page(project)
    page.get_by_role("link", name="By week").click()
    expect(page.get_by_text("None in this week.")).to_have_count(5)
    page.get_by_role("link", name="Next week").click()
    expect(page.get_by_role("link", name="the cache is stale")).to_be_visible()
    assert_accessible(page)


def test_projects_are_made_renamed_and_deleted(project, open_page, assert_accessible):
    page = open_page(project, "/projects", "instance")
    page.get_by_label("Name", exact=True).fill(other := f"{project.name}-other")
    page.get_by_role("button", name="Create project").click()
    page.get_by_label(f"Manage {other}").click()
    assert_accessible(page)
    (row := page.locator(f"#project-{other}")).get_by_label("type its name").fill(other)
    row.get_by_role("button", name="Delete").click()
    expect(row).to_have_count(0)

    page.get_by_label(f"Manage {project.name}").click()
    (row := page.locator(f"#project-{project.name}")).get_by_label("New name").fill(other)
    row.get_by_role("button", name="Rename").click()
    expect(page.locator("#project")).to_have_text(other)


def test_adding_a_rule_or_a_project_refuses_a_name_in_use(project, open_page):
    made = add_rule(project, f"{project.server.url}/nowhere", name="team", filter={"tool_name": "quote"})
    page = open_page(project, "/alerts", "instance")
    page.get_by_label("Name", exact=True).fill("team ")
    page.get_by_label("URL").fill(f"{project.server.url}/elsewhere")
    page.get_by_role("button", name="Add rule").click()
    expect(notice(page, "The name “team” is in use")).to_be_visible()
    assert [each["filter"] for each in rules_of(project)] == [made.filter]

    page.goto("/projects")
    page.get_by_label("Name", exact=True).fill(project.name)
    page.get_by_role("button", name="Create project").click()
    expect(notice(page, f"The name “{project.name}” is in use")).to_be_visible()
