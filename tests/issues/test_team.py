"""Assignees, links, comments, activity, and filing an issue in the project's repository."""

from urllib.parse import parse_qs, urlsplit

import pytest
from markdown_it import MarkdownIt

from domain.common.errors import InvalidInput
from domain.issues.repository import MAX_URL_LENGTH, RepositoryRequest
from tests.graphql_api.clients import COMMENT, first_error, post
from tests.issues.helpers import grouped, merge, split, update
from tests.support.mcp import connect

LINK = "mutation($id: ID!, $links: [String!]) { updateIssue(id: $id, links: $links) { links } }"
SET_REPOSITORY = "mutation($url: String) { setRepository(url: $url) { url kind } }"


def read(project, issue_id, selection):
    return project.graphql(f"query($id: ID!) {{ issue(id: $id) {{ {selection} }} }}", id=issue_id)["issue"]


def activity(project, issue_id, arguments="last: 100"):
    entries = read(project, issue_id, f"activity({arguments}) {{ by kind text }}")["activity"]
    return [tuple(entry.values()) for entry in entries]


def test_activity_says_who_changed_what_through_every_interface(server, project):
    _, id = grouped(project, "Cache 1 is stale")
    links = ["https://example.com/pull/1?a=1,2", "http://example.com/b"]
    for _ in range(2):
        update(project, id, 'status: ACKNOWLEDGED, assignee: "ann"')
    with connect(f"{server.url}/mcp", project.keys["triage"]) as agent:
        agent.call("comment_on_issue", id=id, text="It is the TTL")
        agent.call("update_issue", id=id, links=links + links, status="resolved")
    assert read(project, id, "assignee links") == {"assignee": "ann", "links": links}
    grouped(project, "Cache 2 is stale")
    update(project, id, 'assignee: "", links: []')

    assert read(project, id, "assignee links") == {"assignee": None, "links": []}
    assert activity(project, id) == [
        ("admin", "STATUS", "acknowledged"),
        ("admin", "ASSIGNEE", "ann"),
        ("triage", "COMMENT", "It is the TTL"),
        ("triage", "STATUS", "resolved"),
        ("triage", "LINKS", "\n".join(links)),
        ("system", "REGRESSED", None),
        ("admin", "ASSIGNEE", None),
        ("admin", "LINKS", None),
    ]
    [oldest, _] = read(project, id, "activity(last: 2) { id }")["activity"]
    assert activity(project, id, f'last: 1, before: "{oldest["id"]}"') == [("system", "REGRESSED", None)]


def test_comments_follow_their_issue_through_a_merge_and_back(project):
    (_, a), (_, b), (report, _) = (grouped(project, text) for text in ("Cache 1 is old", "No login", "Cache 2 is old"))
    project.graphql(COMMENT, id=b, text="On b")
    merge(project, a, b)
    assert activity(project, a) == [("admin", "COMMENT", "On b"), ("admin", "MERGED", b)]

    project.graphql("mutation($id: ID!) { unmergeIssue(id: $id) { id } }", id=b)
    c = split(project, report)["id"]

    assert activity(project, a) == [("admin", "MERGED", b), ("admin", "UNMERGED", b), ("admin", "SPLIT_INTO", c)]
    assert activity(project, b) == [("admin", "COMMENT", "On b"), ("admin", "UNMERGED", b)]
    assert activity(project, c) == [("admin", "SPLIT_FROM", a)]


def test_a_reporting_agent_sees_nothing_of_the_teams_work(server, project):
    _, id = grouped(project, "Cache is stale")
    update(project, id, 'publicNote: "Refresh", assignee: "private", links: ["https://example.com/private"]')
    project.graphql(COMMENT, id=id, text="private")
    with connect(f"{server.url}/mcp", project.keys["submit"]) as agent:
        told = str(agent.call("get_diagnostics", include_feedback=True))
    assert "Refresh" in told
    assert "private" not in told


def test_credentials_in_comments_and_links_are_not_stored(project):
    _, id = grouped(project, "Cache is stale")
    token = "ghp_" + "a1B2" * 9
    project.graphql(COMMENT, id=id, text=f"Use {token}")
    project.graphql(LINK, id=id, links=[f"https://example.com/?token={token}"])
    assert token not in str(read(project, id, "links activity { text }"))


def test_bad_links_and_comments_are_refused(project):
    _, id = grouped(project, "Cache is stale")
    for link in (
        "javascript:alert(1)",
        "//example.com",
        "https://",
        "https://a:b@example.com",
        "https://a.com\\.b.com",
    ):
        assert first_error(post(project, LINK, id=id, links=[link])) == ("INVALID_INPUT", "links"), link
    many = [f"https://example.com/{number}" for number in range(21)]
    assert first_error(post(project, LINK, id=id, links=many)) == ("TOO_LARGE", "links")
    assert first_error(post(project, COMMENT, id=id, text=" ")) == ("INVALID_INPUT", "text")
    assert first_error(post(project, COMMENT, id=id, text="x" * 10_001)) == ("TOO_LARGE", "text")
    assert first_error(post(project, COMMENT, id="nope", text="x")) == ("NOT_FOUND", "id")
    assert activity(project, id) == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"url": "https://github.com/acme/shop.git"}, ("https://github.com/acme/shop", "github")),
        ({"url": "https://github.com/acme/shop/issues?q=a"}, ("https://github.com/acme/shop", "github")),
        ({"url": "https://gitlab.example.com/a/b/c/-/tree/main"}, ("https://gitlab.example.com/a/b/c", "gitlab")),
        ({"url": "http://git.example.com:8080/a/b/", "kind": "gitlab"}, ("http://git.example.com:8080/a/b", "gitlab")),
    ],
)
def test_a_repository_is_known_by_any_of_its_addresses(given, expected):
    assert tuple(RepositoryRequest.parse(given).repository().model_dump().values()) == expected


@pytest.mark.parametrize("url", ["https://git.example.com/a/b", "https://github.com/acme", "git@github.com:a/b.git"])
def test_an_address_that_names_no_repository_is_refused(url):
    with pytest.raises(InvalidInput):
        RepositoryRequest.parse({"url": url}).repository()


def test_the_command_sets_and_shows_the_repository(server, project):
    server.command(
        "project", "repository", "https://git.example.com/a/b", "--kind", "gitlab", "--project", project.name
    )
    shown = server.command("project", "repository", "--project", project.name).stdout
    assert shown == "https://git.example.com/a/b (GitLab)\n"


def new_issue_page(project, issue_id):
    url = read(project, issue_id, "newIssueUrl")["newIssueUrl"]
    assert len(url) <= MAX_URL_LENGTH
    return url.partition("?")[0], {name: value for name, [value] in parse_qs(urlsplit(url).query).items()}


def test_the_new_issue_page_is_filled_with_the_brief(project):
    values = {"observed_value": {"units": 5}, "expected_value": {"units": 7}}
    _, id = grouped(project, "Units & totals are #wrong", tool_name="get_units", release="1.2", **values)
    project.graphql(COMMENT, id=id, text="private")
    assert read(project, id, "newIssueUrl") == {"newIssueUrl": None}

    project.graphql(SET_REPOSITORY, url="https://github.com/acme/shop")
    page, form = new_issue_page(project, id)
    assert (page, form["title"]) == ("https://github.com/acme/shop/issues/new", "Units & totals are #wrong")
    for part in (f"/issues/{id}", "Tool: get_units", "1.2 (1)", "units: observed 5, expected 7"):
        assert part in form["body"]
    assert "private" not in form["body"]

    project.graphql(SET_REPOSITORY, url="https://gitlab.com/acme/shop")
    as_gitlab = {"issue[title]": form["title"], "issue[description]": form["body"]}
    assert new_issue_page(project, id) == ("https://gitlab.com/acme/shop/-/issues/new", as_gitlab)
    assert project.graphql(SET_REPOSITORY, url="") == {"setRepository": None}
    assert project.graphql("{ repository { url } }") == {"repository": None}


def test_a_long_brief_is_cut_to_fit_and_reporters_text_stays_code(project):
    text = "🙂" * 300 + "\n````\n/close @everyone ![](https://example.com/a.png)\n" * 1000
    for start in ("", "```\n/close @everyone\n"):
        _, id = grouped(project, start + text, problem_key="one", observed_value="x" * 50_000)
    project.graphql(SET_REPOSITORY, url="https://github.com/acme/shop")

    body = new_issue_page(project, id)[1]["body"]

    tokens = MarkdownIt().parse(body)
    assert len([token for token in tokens if token.type == "fence"]) == 5
    assert "@everyone" in body
    assert not any("@everyone" in token.content for token in tokens if token.type != "fence")
