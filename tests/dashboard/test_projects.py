"""One browser, signed in to several projects."""

import time

from playwright.sync_api import expect

from tests.dashboard.test_signin import COOKIE, call, sign_in
from tests.support.browsers import confirm, headlines, wait_until_live


def key_names(project):
    return {key["name"] for key in project.graphql("{ keys { name } }")["keys"]}


def add_project(tab, project):
    tab.get_by_title("Switch project").click()
    tab.get_by_role("link", name="Add a project").click()
    tab.get_by_label("Key").fill(project.keys["admin"])
    tab.keyboard.press("Enter")
    expect(tab.locator("#project")).to_have_text(project.name)


def answer_late(route):
    """The page's socket is closed meanwhile, which must not lead it to the sign-in page instead."""
    response = route.fetch(max_redirects=0)
    time.sleep(2)
    route.fulfill(response=response)


def test_each_tab_acts_on_its_own_project(server, project, new_project, open_page):
    other = new_project(server)
    issue = project.grouped(project.submit("in the first"))["issue_id"]
    other.submit("in the second")
    first = open_page(project, "/keys")
    second = first.context.new_page()
    second.goto("/")
    add_project(second, other)

    first.get_by_role("button", name="Revoke submit").click()
    confirm(first)
    first.get_by_label("Name").fill("made in the first")
    first.get_by_role("button", name="Create key").click()
    expect(first.locator("#reveal pre")).to_contain_text("bck_")
    assert key_names(project) - key_names(other) == {"made in the first"}
    assert key_names(other) - key_names(project) == {"submit"}

    first.reload()
    first.get_by_role("link", name="Reports", exact=True).click()
    wait_until_live(first)
    project.http.post("/api/feedback", json={"category": "tool_error", "description": "live"})
    expect(headlines(first)).to_have_text(["live", "in the first"])

    # An alert's link names no project.
    second.goto(f"/issues/{issue}")
    expect(second).to_have_url(f"/p/{project.name}/issues/{issue}")
    second.get_by_title("Switch project").click()
    second.get_by_role("link", name=other.name).click()
    expect(headlines(second)).to_have_text(["in the second"])
    second.get_by_title("Switch project").click()
    wait_until_live(second)
    second.route("**/logout*", answer_late)
    second.get_by_role("button", name="Leave this project").click()
    expect(second.locator("#project")).to_have_text(project.name)
    second.goto(f"/p/{other.name}/keys")
    expect(second.get_by_text(f"needs a key of the project {other.name}")).to_be_visible()


def test_a_tab_follows_when_another_signs_in_with_a_key_that_only_reads(project, open_page):
    project.grouped(project.submit())
    page = open_page(project, "/feedback", clock=True)
    # A draft keeps the page from reloading when its session ends.
    page.get_by_role("button", name="Write a note").click()
    page.get_by_label("Resolution notes").fill("Half a thought")
    page.request.post("/login", form={"key": project.keys["read"]})
    page.clock.fast_forward("01:00")
    expect(page.locator("#choose-all")).to_have_count(0)


def test_a_cookie_serves_only_its_own_project_and_signing_out_ends_all(server, project, new_project):
    other, token = new_project(server), sign_in(server.url, project.keys["read"])

    def viewer(name):
        answer = call(server.url, f"/graphql?project={name}", token, "POST", json={"query": "{ viewer { project } }"})
        return (answer.json().get("data") or {}).get("viewer")

    assert (viewer(project.name), viewer(other.name)) == ({"project": project.name}, None)
    assert call(server.url, f"/p/{other.name}/feedback", token).status_code == 303

    form = {"key": other.keys["read"]}
    added = call(server.url, f"/login?next=/p/{project.name}/keys", token, "POST", data=form)
    assert added.headers["location"] == "/"
    assert call(server.url, f"/p/{project.name}", token).status_code == 200

    both = {**added.cookies, f"{COOKIE}_{project.name}": token}
    cookies = "; ".join(f"{name}={value}" for name, value in both.items())
    call(server.url, "/logout", method="POST", headers={"Cookie": cookies})
    assert {call(server.url, "/", each).status_code for each in (token, *added.cookies.values())} == {303}
