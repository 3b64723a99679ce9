"""The dashboard in examples/, built and run in a browser."""

import shutil
import subprocess

import httpx2
import pytest
from playwright.sync_api import expect

from tests.issues.helpers import issue_of, issues, merge, store
from tests.support import programs
from tests.support.browsers import assert_accessible
from tests.support.servers import ROOT, environment, eventually, free_port

EXAMPLE = ROOT / "examples" / "dashboard"


def is_serving(url):
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.TransportError:
        return False


@pytest.fixture
def example(start_server, new_project, tmp_path):
    """Yield a project on a server of its own, and the address of the example in front of it."""
    server = start_server(wait=False)
    ignored = shutil.ignore_patterns("node_modules", "dist")
    folder = shutil.copytree(EXAMPLE, tmp_path / "examples" / "dashboard", ignore=ignored)
    (tmp_path / "schema").symlink_to(ROOT / "schema")
    (folder / "node_modules").symlink_to(programs.example_modules())
    for program, *arguments in (["graphql-codegen"], ["vite", "build"]):
        subprocess.run(
            [programs.node(), f"node_modules/.bin/{program}", *arguments], cwd=folder, check=True, timeout=120
        )

    port = free_port()
    command = ["node_modules/.bin/vite", "preview", "--host=127.0.0.1", f"--port={port}"]
    settings = environment(url=server.wait_until_ready().url)
    with subprocess.Popen([programs.node(), *command], cwd=folder, env=settings, stdin=subprocess.DEVNULL) as preview:
        try:
            eventually(lambda: is_serving(f"http://127.0.0.1:{port}"))
            yield new_project(server), f"http://127.0.0.1:{port}"
        finally:
            preview.terminate()


@pytest.mark.slow
def test_it_pages_subscribes_and_resumes_with_nothing_missed_or_doubled(example, new_page):
    project, url = example
    shown = []

    def add(*names):
        """Store a report for each name. This needs no server, and equal names share an issue."""
        shown[:0] = reversed(names)
        return store(project, [{"description": name, "problem_key": name} for name in names])

    def expect_everything():
        expect(reports.locator("li p")).to_have_text(shown)
        eventually(lambda: sum(issue["count"] for issue in issues(project)) == len(shown))
        stored = issues(project)
        expect(listed.locator("li")).to_have_count(len(stored))
        for issue in stored:
            row = listed.locator("li", has=page.get_by_text(issue["title"], exact=True))
            expect(row).to_contain_text(f"{issue['status']} · {issue['severity']} · {issue['count']} report")

    first = add(*(f"old {n:02}" for n in range(25)))
    issue_of(project, first[-1])
    page = new_page(url, tolerated=["WebSocket connection"])
    page.goto("/")
    page.get_by_label("Key").fill(project.keys["triage"])
    page.get_by_role("button", name="Connect").click()
    reports, listed = page.get_by_role("region", name="Reports"), page.get_by_role("region", name="Issues")
    expect(reports.locator("li p")).to_have_text(shown[:10])

    # The oldest issue moves to the top before its page is loaded.
    add("live", "old 00")
    expect(reports.locator("li p")).to_have_text(shown[:12])
    expect(listed.locator("li")).to_have_count(12)
    for section in (reports, listed):
        section.get_by_role("button", name="Load more").click()
        expect(section.locator("li")).to_have_count(22)
        section.get_by_role("button", name="Load more").click()
        expect(section.get_by_role("button", name="Load more")).to_have_count(0)
    expect_everything()

    project.server.kill()
    expect(page.get_by_role("status")).to_have_text("Not connected")
    add("while down", "live")
    project.server.start()
    add("after")
    merge(project, issue_of(project, first[1]), issue_of(project, first[2]))
    project.http.delete(f"/api/feedback/{first[3]}").raise_for_status()
    shown.remove("old 03")
    expect_everything()
    expect(page.get_by_role("status")).to_have_text("Live")

    listed.locator("li", has_text="while down").get_by_role("button", name="Resolve").click()
    expect(reports.locator("li", has_text="while down")).to_contain_text("RESOLVED")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert_accessible(page)

    # After a restore the cursors are void, so the lists start again from their first pages.
    project.server.sql("UPDATE event_heads SET epoch = epoch + 1")
    add("restored")
    # The new report is on that page, or follows it as an event.
    eventually(lambda: reports.locator("li p").all_text_contents() in (shown[:10], shown[:11]))
