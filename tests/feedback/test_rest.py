import json
from contextlib import closing
from http.client import HTTPConnection
from uuid import uuid4

import pytest

from tests.support import programs


def descriptions(page):
    return [item["description"] for item in page["items"]]


@pytest.mark.parametrize("path", ["/api/feedback", "/api/feedback/", "/api/v1/feedback", "/api/v1/feedback/"])
def test_a_submitted_report_reads_back(project, path):
    sent = {
        "category": "calculation_error",
        "description": "Units do not add up",
        "severity": "high",
        "ticker": "ABC",
        "portfolio_name": "Main",
        "tool_name": "get_holding",
        "problem_summary": "Units disagree with trades",
        "problem_subject": "units",
        "problem_symptom": "wrong_value",
        "problem_key": "units-check",
        "failure_kind": "error",
        "stack": [{"file": "units.py", "function": "total", "line": 7, "in_app": True}],
        "argument_types": {"ticker": "string"},
        "observed_value": {"units": 5, "pct": -1.5},
        "expected_value": [7],
        "release": "1.2.0",
        "context": {"region": "eu"},
        "session_id": "s1",
        "client_type": "cli",
    }
    response = project.http.post(path, json=sent | {"timestamp": "2026-02-23T10:00:00+02:00"})
    report_id = response.json()["id"]

    assert response.status_code == 202
    assert response.json() == {"accepted": True, "feedback_id": report_id, "id": report_id, "session_id": "s1"}
    stored = project.http.get(f"{path.rstrip('/')}/{report_id}").json()
    assert stored.pop("created_at") == stored.pop("updated_at")
    del stored["issue_id"]
    assert stored == sent | {
        "id": report_id,
        "key_id": project.key_ids["admin"],
        "user_hash": None,
        "environment": None,
        "status": "new",
        "resolution_notes": None,
        "repairs": [],
        "observed_at": "2026-02-23T08:00:00Z",
    }


def test_pages_are_numbered_and_clamped(project):
    assert project.get() == {"items": [], "total": 0, "page": 1, "per_page": 20, "pages": 0}
    for number in range(5):
        project.submit(f"r{number}")

    page = project.get(per_page=2, page=2)
    assert (descriptions(page), page["total"], page["pages"]) == (["r2", "r1"], 5, 3)
    assert project.get(page=-3, per_page=0) | {"items": None} == {
        "items": None,
        "total": 5,
        "page": 1,
        "per_page": 1,
        "pages": 5,
    }
    assert project.get(per_page=5000)["per_page"] == 100
    assert project.get(page=10**30)["items"] == []


def test_sorts(project):
    for description, severity in [("a", "medium"), ("b", "high"), ("c", "low"), ("d", "high")]:
        project.submit(description, severity=severity)

    assert descriptions(project.get(sort="created_at_asc")) == list("abcd")
    assert descriptions(project.get(sort="created_at_desc")) == list("dcba")
    assert descriptions(project.get(sort="severity_desc")) == list("dbac")


def test_every_filter_narrows_the_list_and_the_summary_alike(project):
    own = {"portfolio_name": "P", "session_id": "S", "tool_name": "T", "client_type": "C", "release": "R"}
    project.submit("before", severity="low")
    wanted = project.submit(
        "wanted", "tool_error", severity="high", ticker="Öl.de", context={"a": {"b": 1, "c": 2}}, **own
    )
    project.http.patch(f"/api/feedback/{wanted}", json={"status": "acknowledged"})
    filters = [
        *({name: value} for name, value in own.items()),
        {"status": "acknowledged,resolved"},
        {"status": ["dismissed", "ACKNOWLEDGED"]},
        {"severity": "high,medium"},
        {"min_severity": "medium", "severity": "low,high"},
        {"category": "Tool Error"},
        {"ticker": "öL.DE"},
        {"context": '{"a": {"b": 1}}'},
        {"search": "WANTED"},
        {"since": project.report(wanted)["created_at"]},
    ]
    for filter in filters:
        page = project.get(**filter)
        assert (descriptions(page), page["total"]) == (["wanted"], 1), filter
        assert project.get("/summary", **filter)["unresolved_high"] == project.get("/summary", **filter)["total"] == 1
    assert descriptions(project.get(before=project.report(wanted)["created_at"])) == ["before"]
    assert project.get(severity="low", min_severity="high")["total"] == 0
    assert project.get(ticker="a\x00b")["total"] == 0
    assert project.get(ticker="")["total"] == 2

    for filter in [*filters, {"issue_id": project.grouped(wanted)["issue_id"]}]:
        response = project.http.patch("/api/feedback/bulk", json={"filter": filter, "status": "acknowledged"})
        assert response.json()["updated"] == 1, filter


SEARCHED = [
    "SEMI.AU price is stale",
    "the server is down",
    "net_return_pct <b>wrong</b>",
    "Größe passt nicht",
    "stale price",
]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("SEMI", [0]),
        ("semi.au", [0]),
        ("down", [1]),
        ("the", [1]),
        ("return", [2]),
        ("net_return_pct", [2]),
        ("b", [2]),
        ("GRÖßE", [3]),
        ("stale price", [0, 4]),
        ('"stale price"', [4]),
        ("stale -SEMI.AU", [4]),
        ("down OR wrong", [1, 2]),
        ("'; DROP TABLE -- &|!(", []),
        ("-" * 80 + "down", [0, 2, 3, 4]),
        ("???", []),
    ],
)
def test_search(project, search, found):
    for description in SEARCHED:
        project.submit(description)

    assert descriptions(project.get(search=search, sort="created_at_asc")) == [SEARCHED[index] for index in found]


@pytest.mark.parametrize("field", ["status", "sort", "since", "page", "min_severity"])
def test_a_filter_that_cannot_be_read_is_refused_by_name(project, field):
    response = project.http.get("/api/feedback", params={field: "nonsense"})

    assert (response.status_code, response.json()["code"], response.json()["field"]) == (400, "INVALID_INPUT", field)
    assert field in response.json()["error"]


def test_the_summary_has_every_bucket(project):
    resolved, oldest_open = project.submit(severity="high"), project.submit(category="sync_delay", severity="high")
    project.submit()
    project.http.patch(f"/api/feedback/{resolved}", json={"status": "resolved"})

    summary = project.get("/summary")
    assert summary.pop("by_category") == {
        **dict.fromkeys(["data_anomaly", "calculation_error", "missing_data", "schema_change", "tool_error"], 0),
        **{"sync_delay": 1, "observation": 2},
    }
    assert summary == {
        "total": 3,
        "by_status": {"new": 2, "acknowledged": 0, "resolved": 1, "dismissed": 0},
        "by_severity": {"low": 0, "medium": 1, "high": 2},
        "unresolved_high": 1,
        "oldest_unresolved": project.report(oldest_open)["created_at"],
    }


def test_an_update_keeps_what_it_omits_and_clears_a_blank_note(project):
    path = f"/api/feedback/{project.submit()}"

    def patch(**body):
        report = project.http.patch(path, json=body).json()
        return report["status"], report["resolution_notes"], report["updated_at"]

    assert patch(resolution_notes="seen")[:2] == ("new", "seen")
    changed = patch(status="resolved")
    assert changed[:2] == ("resolved", "seen")
    assert patch(status="resolved", resolution_notes="seen") == patch() == patch(status=None) == changed
    assert patch(resolution_notes=None)[:2] == ("resolved", None)
    patch(resolutionNotes="again")
    assert patch(resolution_notes="", status="new")[:2] == ("new", None)


def test_a_bulk_update_names_what_it_did_not_find(project):
    ids, unknown = [project.submit(), project.submit()], str(uuid4())

    def bulk(**body):
        return project.http.patch("/api/feedback/bulk", json={"status": "dismissed", **body})

    result = bulk(ids=[*ids, ids[0], unknown, "junk"]).json()
    assert (result["updated"], result["not_found"]) == (2, [unknown, "junk"])
    assert bulk(ids=ids).json()["updated"] == project.get(status="dismissed")["total"] == 2
    assert bulk(ids=[]).status_code == 400
    assert bulk(ids=[unknown] * 1001).status_code == 413
    assert bulk(filter={"ticker": " ", "context": {}}).status_code == 400
    assert bulk(filter={"status": "new", "tickr": "A"}).status_code == 400


def test_unknown_ids_and_paths(project):
    gone = project.submit()

    assert [project.http.delete(f"/api/feedback/{gone}").status_code for _ in range(2)] == [204, 204]
    for path in (gone, "not-an-id", "%00", "a/b"):
        response = project.http.get(f"/api/feedback/{path}")
        assert (response.status_code, response.json()["code"]) == (404, "NOT_FOUND")
    assert project.http.patch(f"/api/feedback/{gone}", json={"status": "new"}).status_code == 404
    assert project.http.put("/api/feedback").status_code == 405


def test_an_overlong_url_is_refused_in_json(server):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("GET", "/api/feedback?search=" + "x" * 65_536)
        response = connection.getresponse()
        assert (response.status, response.headers["content-type"]) == (400, "application/json")
        assert "65,535 bytes" in json.load(response)["error"]


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(project, tmp_path):
    project.submit()
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    finished = programs.run_schemathesis(
        f"{project.server.url}/openapi.json",
        *("--header", f"Authorization: Bearer {project.keys['admin']}", "--checks", checks),
        *("--max-examples", "15", "--seed", "1", "--phases", "examples,fuzzing"),
        # These have the same handlers as the routes without the prefix.
        *("--exclude-path-regex", "^/api/v1/(feedback|issues|changes)"),
        cwd=tmp_path,
    )
    assert finished.returncode == 0, finished.stdout


@pytest.mark.parametrize(
    ("change", "meant"),
    [
        ({"staus": "resolved"}, "status"),
        ({"state": "resolved"}, "status"),
        ({"status": "resolved", "resolution_note": "fixed"}, "resolution_notes"),
        ({"status": "resolved", "notes": "fixed"}, "resolution_notes"),
    ],
)
def test_a_misspelt_change_is_refused_rather_than_dropped(project, change, meant):
    report_id = project.submit()
    response = project.http.patch(f"/api/feedback/{report_id}", json=change)
    assert (response.status_code, response.json()["field"]) == (400, meant)
    assert project.report(report_id)["status"] == "new"


def test_a_whole_report_may_be_sent_back_with_a_change(project):
    report = project.report(project.submit())
    response = project.http.patch(f"/api/feedback/{report['id']}", json=report | {"status": "resolved"})
    assert response.json()["status"] == "resolved"
