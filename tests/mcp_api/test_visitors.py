"""The visitors' endpoint."""

from itertools import count

import httpx2
import pytest

from tests.mcp_api.wire import error_text, initialize, tool_call
from tests.support.mcp import connect

_ADDRESSES = (f"2001:db8:3c9::{number:x}" for number in count(1))


def visitor(server, **options):
    """Connect with a new client address, forwarded as a proxy on loopback would."""
    return connect(f"{server.url}/mcp/visitors/visitors/", headers={"X-Forwarded-For": next(_ADDRESSES)}, **options)


@pytest.fixture
def owner(server, new_project):
    with connect(f"{server.url}/mcp", new_project(server, "visitors").keys["read"]) as agent:
        yield agent


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_visitor_writes_and_the_owner_reads(server, owner, mode):
    before = owner.call("list_messages")["total"]
    note = {"message": "m" * 5000, "name": "Ada", "topic": "Docs", "email": "ada@example.com"}
    with visitor(server, mode=mode) as agent:
        [tool] = agent.tools().values()
        assert (tool.name, list(tool.input_schema["properties"])) == ("submit_feedback", list(note))
        assert tool.input_schema["required"] == ["message"]
        receipt = agent.call("submit_feedback", **note)
        assert agent.refusal("list_messages").code == "NOT_FOUND"

    page = owner.call("list_messages")
    assert (page["total"], page["items"][0]["truncated"]) == (before + 1, ["message"])
    assert "untrusted" in page["warning"]
    [whole] = owner.call("list_messages", per_page=1)["items"]
    assert whole == note | {"id": receipt["id"], "created_at": whole["created_at"]}


def test_a_bad_message_stores_nothing(server, owner):
    before = owner.call("list_messages")["total"]
    faults = [("message", ""), ("message", " \n"), ("message", "m" * 5001), ("name", "n" * 101), ("email", "ada@")]
    with visitor(server) as agent:
        for field, value in faults:
            error = agent.refusal("submit_feedback", **{"message": "hello", field: value})
            assert str(error).startswith(f"INVALID_INPUT: {field} ")
    assert owner.call("list_messages")["total"] == before


def test_one_address_is_limited_and_others_are_not(server, owner):
    with visitor(server) as flooder:
        results = [flooder.result("submit_feedback", {"message": "again"}) for _ in range(21)]
    assert not any(result.is_error for result in results[:10])
    assert any(result.content[0].text.startswith("RATE_LIMITED: ") for result in results)
    with visitor(server) as another:
        assert another.call("submit_feedback", message="hello")["accepted"]


def test_a_project_closed_to_visitors_looks_like_a_missing_one(server, project):
    answers = []
    for name in (project.name, "no-such-project"):
        url = f"{server.url}/mcp/visitors/{name}"
        opened = httpx2.post(url, content=initialize(), timeout=60)
        called = httpx2.post(url, content=tool_call("submit_feedback", '{"message": "hello"}'), timeout=60)
        assert opened.status_code == 404
        assert opened.json()["error"]["message"].startswith("NOT_FOUND: ")
        assert error_text(called.json()).startswith("NOT_FOUND: ")
        answers.append((opened.text, called.text))
    assert answers[0] == answers[1]
