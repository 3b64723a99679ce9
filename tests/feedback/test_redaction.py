import json
import random
import string
from pathlib import Path

import pytest

from backchannel_client.redaction import redact_json
from tests.support.mcp import connect

LINES = (Path(__file__).parents[1] / "support/redaction.jsonl").read_text().splitlines()
PEM_HEADER = "-----BEGIN {} KEY-----".format("PRIVATE")


def filled(line, seed):
    """Return a case's fields, its result, and the secrets that were put into it."""
    chance = random.Random(f"{seed}{line}")
    token = f"{chance.getrandbits(128):032x}"
    word = "".join(chance.choices(string.ascii_lowercase if seed % 2 else string.ascii_letters, k=14))
    case = json.loads(line.replace("<TOKEN>", token).replace("<WORD>", word).replace("<PEM_HEADER>", PEM_HEADER))
    return case["fields"], case["result"], (token, word)


def assert_result(stored, fields, result, secrets):
    if result == "unchanged":
        assert {name: stored[name] for name in fields} == fields
    else:
        assert not [secret for secret in secrets if secret in json.dumps(stored)], fields


@pytest.mark.parametrize("seed", range(20))
def test_the_rules_hold_for_any_secret_and_change_nothing_twice(seed):
    for line in LINES:
        fields, result, secrets = filled(line, seed)
        assert_result(redacted := redact_json(fields), fields, result, secrets)
        assert redact_json(redacted) == redacted


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Login with password {} failed", "hunter2"),
        ("The password is {} and it fails", "Tr0ub4dor!"),
        ("the passcode was {}.", "481516"),
        ("Wrong password '{}'", "tiger"),
        ("Password: {}", "sunshine"),
        ("GET /v1?key={}", "3f2b8c1e-7a4d-4e6f-9b21-5c0d8e7a6f14"),
        ("LICENSE_KEY={}", "3f2b8c1e-7a4d-4e6f-9b21-5c0d8e7a6f14"),
        ("key={}", "wJa1rXUtnF3MI/K7MDENG/bPx4fiCY"),
    ],
)
def test_short_passwords_and_keys_that_look_like_ids_go(text, secret):
    assert secret not in redact_json(text.format(secret))


def test_credentials_are_not_stored_and_innocent_text_is(project):
    for line in LINES:
        fields, result, secrets = filled(line, 0)
        report = project.report(project.submit(**fields))
        assert_result(report, fields, result, secrets)
        assert bool(report["repairs"]) == (result == "removed"), fields


def test_a_value_sent_as_json_text_over_mcp_is_redacted(project):
    with connect(f"{project.server.url}/mcp", project.keys["submit"]) as agent:
        sent = agent.call("submit_feedback", category="tool_error", description="x", observed_value='{"pwd": 48151623}')
    assert project.report(sent["id"])["observed_value"] == {"pwd": "[redacted]"}


def tables_holding(server, secret):
    """Search every table, in text and in binary columns."""
    names = [name for (name,) in server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    query = "SELECT 1 FROM {} t WHERE t::text ILIKE ANY(%s) LIMIT 1"
    return {name for name in names if server.sql(query.format(name), [[f"%{secret}%", f"%{secret.encode().hex()}%"]])}


def test_the_command_redacts_everything_that_was_stored_without_redaction(start_server, new_project):
    server = start_server(redact="off", visitor_projects="default")
    project, secret = new_project(server, "default"), "qzxkvjwpqzxkvj"
    leak = f"login with password={secret} failed"
    everywhere = dict.fromkeys(["description", "tool_name", "session_id", "release", "problem_summary"], leak)
    exact = '{"category": "observation", "description": "exact", "context": {"pwd": "%s", "n": 0.10000000000000000001}}'
    failure = {"stack": [{"file": leak, "line": 7}], "argument_types": {leak: "null", "api_key": "boolean"}}
    ids = [
        project.submit(**everywhere, **failure, observed_value={"password": secret}),
        project.http.post("/api/feedback", content=exact % secret).json()["id"],
        project.submit("The token is case-sensitive", tool_name="other"),
    ]
    first, second, innocent = map(project.grouped, ids)
    project.http.patch(f"/api/feedback/{first['id']}", json={"resolution_notes": leak})
    note = "mutation($id: ID!, $text: String) { updateIssue(id: $id, publicNote: $text, title: $text) { id } }"
    project.graphql(note, id=second["issue_id"], text=leak)
    project.graphql(note, id=innocent["issue_id"], text=leak)
    team = "updateIssue(id: $id, links: [$link]) { id } commentOnIssue(id: $id, text: $link) { id }"
    link = f"https://example.com/?password={secret}"
    project.graphql(f"mutation($id: ID!, $link: String!) {{ {team} }}", id=first["issue_id"], link=link)
    merge = "mutation($ids: [ID!]!, $into: ID!) { mergeIssues(ids: $ids, into: $into) { id } }"
    project.graphql(merge, ids=[second["issue_id"]], into=innocent["issue_id"])
    with connect(f"{server.url}/mcp/visitors/default", None) as visitor:
        visitor.call("submit_feedback", message=leak)
    stored = tables_holding(server, secret)
    assert stored >= {"mcp_feedback", "feedback_search", "status_history", "issues", "issue_tallies", "messages"}

    assert "would redact reports: 2" in server.command("redact", "--dry-run").stdout
    assert tables_holding(server, secret) == stored
    assert "redacted reports: 2" in server.command("redact").stdout
    assert tables_holding(server, secret) == set()

    assert project.report(innocent["id"]) == innocent
    assert "0.10000000000000000001" in project.http.get(f"/api/feedback/{second['id']}").text
    assert "description: a credential was redacted" in project.report(first["id"])["repairs"]
    assert project.report(first["id"])["argument_types"]["api_key"] == "boolean"
    assert project.get(search="login")["total"] == 1
    issue = project.graphql("query($id: ID!) { issue(id: $id) { count sessionCount } }", id=first["issue_id"])
    assert issue["issue"] == {"count": 1, "sessionCount": 1}
    again = project.submit(**dict.fromkeys(everywhere, "login with password=[redacted] failed"))
    assert project.grouped(again)["issue_id"] == first["issue_id"]
