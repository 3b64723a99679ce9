"""An issue's assignee, links, comments and activity, and the button that files it."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.issues.helpers import grouped, merge, split, update
from tests.support.browsers import assert_accessible, assert_fits, notice, undo, wait_until_live

PULL, TICKET = "https://example.org/pull/1", "https://example.org/ticket/2"


def entries(page):
    return page.locator("#activity li > p:first-of-type")


def comment(project, id, text):
    project.graphql(
        "mutation($id: ID!, $text: String!) { commentOnIssue(id: $id, text: $text) { id } }", id=id, text=text
    )


def test_an_issue_is_assigned_and_linked_and_each_change_is_listed(project, open_page):
    _, id = grouped(project, "Quotes time out")
    page = open_page(project, f"/issues/{id}", "triage")
    links, new_link = page.locator("#links a"), page.get_by_label("New link")
    expect(page.get_by_text("Set a repository")).to_have_count(0)

    page.get_by_label("Assignee").fill("ada")
    page.keyboard.press("Enter")
    undo(page, "Assignee of “Quotes time out” saved")
    expect(page.get_by_label("Assignee")).to_have_value("")

    new_link.fill("ftp://example.org")
    page.keyboard.press("Enter")
    expect(notice(page, "only http and https")).to_be_visible()
    new_link.fill(TICKET)
    update(project, id, f'links: ["{PULL}"]')
    expect(links).to_have_text([PULL])
    page.keyboard.press("Enter")
    expect(links).to_have_text([PULL, TICKET])
    expect(new_link).to_have_value("")
    for url, left in ((PULL, [TICKET]), (TICKET, [])):
        page.get_by_label(f"Remove {url}").click()
        expect(links).to_have_text(left)

    changes = ["triage assigned it to ada", "triage unassigned it", "admin set the links"]
    expect(entries(page)).to_have_text([*changes, *["triage set the links"] * 2, "triage removed the links"])


def test_a_comment_outlasts_a_reload_and_others_comments_and_is_sent_once(project, open_page):
    _, id = grouped(project, "Quotes time out")
    page = open_page(project, f"/issues/{id}", "triage")
    field, comments = page.get_by_label("Comment", exact=True), page.locator("#activity .notice")

    field.fill("The cache\nignores its TTL")
    page.reload()
    wait_until_live(page)
    comment(project, id, "Any news?")
    expect(comments).to_have_text(["Any news?"])
    page.get_by_role("button", name="Add comment").dblclick()
    expect(field).to_have_value("")
    page.reload()
    expect(comments).to_have_text(["Any news?", "The cache\nignores its TTL"])
    expect(field).to_have_value("")

    for number in range(29):
        comment(project, id, f"number {number}")
    expect(comments.last).to_have_text("number 28")
    page.get_by_role("link", name="Earlier activity").click()
    expect(comments).to_have_text(["Any news?"])


def test_merges_splits_and_regressions_are_put_in_words(project, open_page):
    report, id = grouped(project, "Quotes time out")
    _, other = grouped(project, "The disk is full")
    comment(project, other, "Seen twice")
    merge(project, id, other)
    project.graphql("mutation($id: ID!) { unmergeIssue(id: $id) { id } }", id=other)
    update(project, id, "status: RESOLVED")
    grouped(project, "Quotes time out")
    new = split(project, report)["id"]

    page = open_page(project, f"/issues/{id}", "read")
    changes = ["admin merged another issue into it", "admin unmerged another issue", "admin marked it resolved"]
    changes += ["system reopened it as a regression", "admin split reports off into another issue"]
    expect(entries(page)).to_have_text(changes)
    entries(page).last.get_by_role("link").click()
    expect(entries(page).last).to_have_text("admin split it off from another issue")
    assert page.url.endswith(new)


def test_an_admin_sets_the_repository_and_the_button_opens_its_form(project, open_page):
    _, id = grouped(project, "Quotes time out")
    page = open_page(project, f"/issues/{id}", viewport={"width": 360, "height": 740})
    page.context.route("https://git.example.com/**", lambda route: route.fulfill(body="The form"))
    address, button = page.get_by_label("Address of the repository"), page.get_by_role("link", name="File on GitLab")

    page.get_by_text("Set a repository").click()
    address.fill("https://git.example.com/acme/shop")
    assert_fits(page)
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(notice(page, "does not say what it runs")).to_be_visible()
    page.get_by_label("Its host runs").select_option("GitLab")
    comment(project, id, "This updates the page")
    expect(entries(page)).to_have_count(1)
    page.get_by_role("button", name="Save repository").click()
    with page.expect_popup() as opened:
        button.click()
    expect(opened.value.locator("body")).to_have_text("The form")
    form = urlsplit(opened.value.url)
    assert (form.path, parse_qs(form.query)["issue[title]"]) == ("/acme/shop/-/issues/new", ["Quotes time out"])
    opened.value.close()

    page.get_by_text("Repository", exact=True).click()
    address.fill("")
    page.keyboard.press("Enter")
    expect(button).to_have_count(0)
    page.keyboard.press("z")
    expect(button).to_be_visible()

    project.graphql('mutation { setRepository(url: "https://github.com/acme/shop") { url } }')
    page.keyboard.press("z")
    expect(notice(page, "Not undone")).to_be_visible()
    assert project.graphql("{ repository { kind } }")["repository"] == {"kind": "GITHUB"}
