"""The service under a sub-path, behind a reverse proxy. The prefix is also the path of the list of reports."""

import re

import pytest
from playwright.sync_api import expect

from dashboard.routes import PAGES
from tests.support.browsers import headlines, wait_until_live
from tests.support.marks import with_slow
from tests.support.mcp import connect
from tests.support.proxies import PREFIX, reverse_proxy
from tests.support.servers import ROOT


@pytest.fixture
def proxy():
    with reverse_proxy() as started:
        yield started


@pytest.mark.parametrize("strips", with_slow([True, False], False))
def test_everything_works_under_a_sub_path(strips, proxy, start_server, new_project, new_page):
    server = start_server(public_url=f"{proxy.url}/")
    proxy.upstream_port, proxy.strips = server.port, strips
    project = new_project(server)
    report = project.grouped(project.submit('the first, with href="/kept"', observed_value=1, expected_value=2))
    page = new_page(None)

    # This is the link that an alert has.
    page.goto(f"{proxy.url}/issues/{report['issue_id']}")
    page.get_by_label("Key").fill(project.keys["admin"])
    page.keyboard.press("Enter")
    wait_until_live(page)
    home = f"{proxy.url}/p/{project.name}"
    assert page.url == f"{home}/issues/{report['issue_id']}"
    assert {cookie["path"] for cookie in page.context.cookies()} == {PREFIX}

    page.get_by_role("link", name="Open the report").click()
    page.wait_for_url(f"{home}/feedback/{report['id']}")
    page.locator(".crumbs a").click()
    wait_until_live(page)
    with connect(f"{proxy.url}/mcp", project.keys["submit"]) as agent:
        agent.call("submit_feedback", category="tool_error", description="sent over MCP")
    expect(headlines(page)).to_have_text(["sent over MCP", 'the first, with href="/kept"'])

    for path in [each.path for each in PAGES if "{" not in each.path]:
        html = page.request.get(proxy.url + path).text()
        assert not re.findall(rf' [\w-]+="(?!{PREFIX}/)/[^"]*"', html), path
    assert page.request.get(f"{proxy.url}/openapi.json").json()["servers"] == [{"url": PREFIX}]
    assert page.request.get(f"{proxy.url}/api/feedback", headers=project.auth("read")).json()["total"] == 2
    assert "graphiql" in page.request.get(f"{proxy.url}/graphql").text()
    assert page.request.get(f"{proxy.url}/readyz", headers={"Host": "unlisted"}).ok

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(f"{proxy.url}/login*")
    assert (page.context.cookies(), proxy.outside) == ([], [])


def test_scripts_build_every_path_with_the_prefix():
    for script in (ROOT / "dashboard/static/js").rglob("*.js"):
        code = re.sub(r"(?m)^\s*(//|/\*\*).*", "", script.read_text())
        assert not re.findall(r"(?<!pathTo\(|pageTo\()(?<!addressOf\()[\"`]/[a-z]+", code), script.name
