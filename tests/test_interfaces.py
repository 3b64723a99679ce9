"""One triage scenario gives the same results through GraphQL, REST and MCP."""

import pytest
from pydantic.alias_generators import to_camel, to_snake

from tests.support.mcp import ToolError, connect

UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"
REPORTS = {
    "units": {
        "category": "calculation_error",
        "severity": "high",
        "description": "  The units do not match the trades.  ",
        "ticker": "GNP",
        "portfolio_name": "Pension",
        "tool_name": "get_holding",
        "problem_summary": "Units disagree with trades",
        "problem_subject": "units",
        "problem_symptom": "wrong_value",
        "problem_key": "units-check",
        "user_id": "u1",
        "observed_value": {"units": 5594, "id": 2**70},
        "expected_value": [7470, 7.4],
        "release": "1.2.0",
        "context": {"region": "au"},
        "timestamp": "2026-02-23T10:00:00Z",
    },
    "stale": {"category": "sync_delay", "severity": "low", "description": "The price is stale.", "ticker": "gnp"},
    "staler": {"category": "sync_delay", "description": "A stale price again.\x00", "tool_name": "get_quote"},
    "noise": {"category": "observation", "severity": "high", "description": "Just a test.", "observed_value": 0},
}
# These fields differ between runs.
VARYING = ("id", "created_at", "updated_at", "issue_id", "key_id")


class Refused(Exception):
    """Its arguments are the code and the message."""


class Rest:
    def __init__(self, project):
        self._http = project.http

    def _send(self, method, path="", **options):
        response = self._http.request(method, f"/api/v1/feedback{path}", **options)
        if response.is_error:
            raise Refused(response.json()["code"], response.json()["error"])
        return response.json() if response.content else None

    def submit(self, **fields):
        return self._send("POST", json=fields)["id"]

    def get(self, id):
        return self._send("GET", f"/{id}")

    def list(self, **query):
        page = self._send("GET", params=_with_commas(query))
        return page["items"], page["total"]

    def summary(self, **filter):
        return self._send("GET", "/summary", params=_with_commas(filter))

    def update(self, id, **changes):
        return self._send("PATCH", f"/{id}", json=changes)

    def bulk_update(self, **changes):
        return self._send("PATCH", "/bulk", json=changes)

    def delete(self, id):
        self._send("DELETE", f"/{id}")


def _with_commas(query):
    return {name: ",".join(value) if isinstance(value, list) else value for name, value in query.items()}


class Mcp:
    def __init__(self, agent):
        self._agent = agent

    def _send(self, tool, **arguments):
        try:
            return {name: value for name, value in self._agent.call(tool, **arguments).items() if name != "warning"}
        except ToolError as error:
            raise Refused(error.code, error.text) from None

    def submit(self, **fields):
        return self._send("submit_feedback", **fields)["id"]

    def get(self, id):
        return self._send("get_feedback", id=id)

    def list(self, **query):
        page = self._send("list_feedback", **query)
        return page["items"], page["total"]

    def summary(self, **filter):
        return self._send("get_feedback_summary", **filter)

    def update(self, id, **changes):
        return self._send("update_feedback", id=id, **changes)

    def bulk_update(self, **changes):
        return self._send("bulk_update_feedback", **changes)

    def delete(self, id):
        self._send("delete_feedback", id=id)


class GraphQL:
    """Translates names and enum values to REST's spelling, and nothing else."""

    ENUMS = ("category", "severity", "min_severity", "status", "sort", "problem_symptom")
    FIELDS = """id sessionId clientType category severity description ticker portfolioName toolName observedValue
        expectedValue release environment context repairs status resolutionNotes observedAt createdAt updatedAt
        userHash problemSummary problemSubject problemSymptom problemKey failureKind argumentTypes stack { file }"""

    def __init__(self, project):
        self._http = project.http

    def _send(self, query, variables):
        body = self._http.post("/graphql", json={"query": query, "variables": variables}).json()
        for error in body.get("errors", ()):
            raise Refused(error["extensions"]["code"], error["message"])
        [result] = body["data"].values()
        return result

    def _input(self, fields):
        return {to_camel(name): self._value(name, value) for name, value in fields.items()}

    def _value(self, name, value):
        if name in self.ENUMS:
            return [item.upper() for item in value] if isinstance(value, list) else value.upper()
        return self._input(value) if name == "filter" else value

    def _output(self, fields):
        return {
            to_snake(name): value.lower() if value and to_snake(name) in self.ENUMS else value
            for name, value in fields.items()
        }

    def submit(self, **fields):
        query = "mutation ($input: FeedbackInput!) { submitFeedback(input: $input) { id } }"
        return self._send(query, {"input": self._input(fields)})["id"]

    def get(self, id):
        return self._output(self._send(f"query ($id: ID!) {{ feedback(id: $id) {{ {self.FIELDS} }} }}", {"id": id}))

    def list(self, sort="created_at_desc", per_page=None, **filter):
        query = f"""query ($filter: FeedbackFilter, $sort: FeedbackSort!, $first: Int) {{
            feedbackList(filter: $filter, sort: $sort, first: $first) {{ totalCount nodes {{ {self.FIELDS} }} }} }}"""
        page = self._send(query, self._input({"filter": filter, "sort": sort, "first": per_page}))
        return [self._output(node) for node in page["nodes"]], page["totalCount"]

    def summary(self, **filter):
        query = """query ($filter: FeedbackFilter) { feedbackSummary(filter: $filter) {
            total unresolvedHigh oldestUnresolved byStatus { name: status count }
            bySeverity { name: severity count } byCategory { name: category count } } }"""
        summary = self._output(self._send(query, self._input({"filter": filter})))
        for counts in ("by_status", "by_severity", "by_category"):
            summary[counts] = {bucket["name"].lower(): bucket["count"] for bucket in summary[counts]}
        return summary

    def update(self, id, **changes):
        query = f"""mutation ($id: ID!, $status: Status, $resolutionNotes: String) {{
            updateFeedback(id: $id, status: $status, resolutionNotes: $resolutionNotes) {{ {self.FIELDS} }} }}"""
        return self._output(self._send(query, self._input({"id": id, **changes})))

    def bulk_update(self, **changes):
        query = """mutation ($ids: [ID!], $filter: FeedbackFilter, $status: Status!, $resolutionNotes: String) {
            bulkUpdateFeedback(ids: $ids, filter: $filter, status: $status, resolutionNotes: $resolutionNotes) {
                updated changed conflicts notFound notesReplaced changeId } }"""
        return self._output(self._send(query, self._input(changes)))

    def delete(self, id):
        self._send("mutation ($id: ID!) { deleteFeedback(id: $id) }", {"id": id})


def triage(client):
    """Run the scenario and return each step's result, with names in place of ids and times."""
    ids = {name: client.submit(**fields, session_id="s1", client_type="agent") for name, fields in REPORTS.items()}
    names = {id: name for name, id in ids.items()}
    names |= {client.get(id)["created_at"]: name for name, id in ids.items()}

    def stable_fields(report):
        return {name: value for name, value in report.items() if name not in VARYING} | {"name": names[report["id"]]}

    def listed(**query):
        items, total = client.list(**query)
        return [names[item["id"]] for item in items], total

    def summary(**filter):
        counts = client.summary(**filter)
        return counts | {"oldest_unresolved": counts["oldest_unresolved"] and names[counts["oldest_unresolved"]]}

    def bulk_update(**changes):
        result = client.bulk_update(**changes)
        assert result.pop("change_id")
        return result

    def refusal(step, *arguments, **fields):
        with pytest.raises(Refused) as refused:
            step(*arguments, **fields)
        return refused.value.args

    return {
        "stored": [stable_fields(client.get(id)) for id in ids.values()],
        "worst first": listed(sort="severity_desc", per_page=3),
        "one ticker": listed(ticker="Gnp"),
        "searched": listed(search="stale price", severity=["low", "medium"], sort="created_at_asc"),
        "at first": summary(),
        "acknowledged": stable_fields(client.update(ids["units"], status="acknowledged", resolution_notes="Looking.")),
        "note kept": stable_fields(client.update(ids["units"], status="resolved")),
        "note cleared": stable_fields(client.update(ids["units"], resolution_notes=None)),
        "by ids": bulk_update(ids=[ids["stale"], UNKNOWN_ID], status="acknowledged"),
        "by filter": bulk_update(filter={"search": "stale"}, status="dismissed", resolution_notes="Holiday."),
        "still open": summary(min_severity="high"),
        "deleted twice": [client.delete(ids["noise"]), client.delete(ids["noise"])],
        "refusals": [
            refusal(client.update, ids["noise"], status="new"),
            refusal(client.bulk_update, ids=[], status="new"),
            refusal(client.submit, category="observation", description=" "),
            refusal(client.submit, category="observation", description="x", ticker="x" * 257),
        ],
        "left": [stable_fields(item) for item in client.list()[0]],
        "at last": summary(),
    }


def test_one_scenario_through_every_interface(server, new_project):
    seen = triage(Rest(new_project(server)))

    units = seen["stored"][0]
    assert (units["description"], units["observed_value"]["id"]) == ("The units do not match the trades.", 2**70)
    assert seen["worst first"] == (["noise", "units", "staler"], 4)
    assert seen["one ticker"] == (["stale", "units"], 2)
    assert seen["searched"] == (["stale", "staler"], 2)
    assert (seen["at first"]["unresolved_high"], seen["at first"]["oldest_unresolved"]) == (2, "units")
    assert (seen["note kept"]["resolution_notes"], seen["note cleared"]["resolution_notes"]) == ("Looking.", None)
    no_clash = {"notes_replaced": 0, "conflicts": []}
    assert seen["by ids"] == {"updated": 1, "changed": 1, "not_found": [UNKNOWN_ID], **no_clash}
    assert seen["by filter"] == {"updated": 2, "changed": 2, "not_found": [], **no_clash}
    assert (seen["still open"]["total"], seen["still open"]["oldest_unresolved"]) == (2, "noise")
    assert [code for code, _ in seen["refusals"]] == ["NOT_FOUND", "INVALID_INPUT", "INVALID_INPUT", "TOO_LARGE"]
    assert seen["at last"]["by_status"] == {"new": 0, "acknowledged": 0, "resolved": 1, "dismissed": 2}

    assert triage(GraphQL(new_project(server))) == seen
    with connect(f"{server.url}/mcp", new_project(server).keys["admin"]) as agent:
        assert triage(Mcp(agent)) == seen
