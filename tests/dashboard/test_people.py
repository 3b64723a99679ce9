"""From the first key to a team, in a browser."""

from playwright.sync_api import expect

from tests.access.people import PASSWORD, new_email
from tests.support.browsers import confirm, wait_until_live


def choose_password(page):
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_role("button", name="Join").click()
    wait_until_live(page)


def test_invite_sign_in_triage_and_remove(project, open_page, new_page, assert_accessible):
    first, second = (project.grouped(project.submit(f"{tool} is slow", tool_name=tool))["issue_id"] for tool in "ab")
    boss, ada = new_email("boss"), new_email()
    owner = open_page(project)
    owner.get_by_role("link", name="Make your account").click()
    owner.get_by_label("Your e-mail address").fill(boss)
    owner.get_by_role("button", name="Make my account").click()
    choose_password(owner)
    expect(owner.locator(".account .who")).to_have_text(boss)

    owner.goto("/members")
    owner.get_by_label("Their e-mail address").fill(ada)
    owner.get_by_role("button", name="Make an invitation").click()
    expect(link := owner.locator("#reveal pre")).to_contain_text("/invitation?token=")
    page = new_page(project.server.url, tolerated=["401"])
    page.goto(link.inner_text())
    assert_accessible(page)
    choose_password(page)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("E-mail address").fill(ada)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    wait_until_live(page)

    page.goto("/issues")
    page.locator("#choose-all").check()
    page.get_by_label("Assign them to").select_option(boss)
    expect(page.locator("#toasts")).to_contain_text(f"2 issues assigned to {boss}")
    page.goto(f"/issues/{first}")
    page.get_by_label("Assignee").select_option(ada)
    page.get_by_role("button", name="Assign", exact=True).click()
    page.get_by_role("button", name="Acknowledge").first.click()
    expect(page.locator("#activity")).to_contain_text(f"{ada} marked it acknowledged")
    page.goto("/issues")
    page.get_by_role("link", name="Assigned to me").click()
    expect(page.locator("#list [data-id]")).to_have_count(1)
    expect(page.locator(f'#list [data-id="{second}"]')).to_have_count(0)
    page.goto("/account")
    assert_accessible(page)
    wait_until_live(page)

    owner.reload()
    assert_accessible(owner)
    owner.get_by_role("button", name=f"Remove {boss}").click()
    confirm(owner)
    expect(owner.locator("#toasts")).to_contain_text("last admin")
    owner.get_by_role("button", name=f"Remove {ada}").click()
    confirm(owner)
    expect(page.get_by_role("heading", name="Sign in to Backchannel")).to_be_visible()
    owner.goto("/audit")
    expect(owner.locator("tbody tr").first).to_contain_text(f"{boss} Remove member{ada}")
    assert_accessible(owner)


def test_a_second_click_on_join_does_not_spoil_the_first(project, new_page):
    query = "mutation($email: String!) { inviteMember(email: $email, role: VIEWER) { url } }"
    page = new_page(project.server.url)
    page.goto(project.graphql(query, email=new_email())["inviteMember"]["url"])
    page.get_by_label("New password").fill(PASSWORD)

    # Playwright would wait for the first click's page before it clicked again.
    sent = page.get_by_role("button", name="Join").evaluate("""button => {
        const sent = [];
        addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
        button.click();
        button.click();
        return sent;
    }""")

    assert sent == [True, False]
    wait_until_live(page)
