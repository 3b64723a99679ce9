"""A value that is JSON text is decoded by its readers, so it can hold what intake would have repaired."""

import pytest

from tests.support.mcp import connect

TEXTS = {
    "half a surrogate pair": '{"na\\ud83dme": "\\ud83d", "error": "no \\udc00 way"}',
    "NUL": '{"a\\u0000": "\\u0000", "error": "no \\u0000 way"}',
    "numbers": '{"a": NaN, "b": -Infinity, "c": 1e99999}',
    **{f"{depth} deep": '{"a":' + "[" * depth + "]" * depth + "}" for depth in (100, 600, 1100, 50_000)},
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_it_is_grouped_and_every_reader_survives_it(project, text):
    fields = {"category": "data_anomaly", "description": "It differs", "expected_value": '{"a": 1}'}
    assert project.http.post("/login", data={"key": project.keys["read"]}).status_code == 303
    with connect(f"{project.server.url}/mcp", project.keys["admin"]) as agent:
        ids = [
            project.submit(**fields, observed_value=text, tool_name="one"),
            project.submit(**fields | {"expected_value": text}, observed_value=text, tool_name="two"),
            agent.call("submit_feedback", **fields, observed_value=text, tool_name="three")["id"],
        ]
        for report in map(project.grouped, ids):
            assert agent.call("get_issue", id=report["issue_id"])["examples"]
            for path in (f"/issues/{report['issue_id']}", f"/feedback/{report['id']}"):
                assert project.http.get(path).status_code == 200
    assert project.report(ids[0])["observed_value"] == text
