"""Every tool gives the same answer over REST, MCP and GraphQL."""

from random import Random

import jsonschema
import pytest
from graphql import build_client_schema, get_introspection_query, get_named_type, is_object_type

from domain.common.inputs import normalize_name
from domain.reputation.ingest.models import AgentEvent, ValidationRequest
from domain.reputation.periods import DAY
from tests.reputation.chains import Chain
from tests.reputation.histories import HOSTILE, address, lowered, steady
from tests.support.mcp import ToolError, connect

ARGUMENTS = {
    "getMyFeedbacks": {"limit": 3},
    "getValidationHistory": {},
    "getAgentProfile": {},
    "getReputationSummary": {},
    "getReputationTrend": {},
    "getClientAnalysis": {"minFeedbacks": 1},
    "compareToBaseline": {"category": "swap"},
    "getReputationReport": {},
    "analyzeDispute": {"feedbackIndex": 1, "clientAddress": HOSTILE},
    "getRootCauseAnalysis": {"threshold": -5},
}


@pytest.fixture
def rated(chain):
    scores = steady(Random(1), 300, now=chain.now)
    chain.store_scores(lowered(scores, 50, lambda one: one.tag1 == "swap" and one.timestamp > chain.now - 30 * DAY))
    chain.store(
        chain.rating(HOSTILE, 5, tag1="swap"),
        AgentEvent(agent_id=chain.agent_id, owner=address(1), token_uri="ipfs://x", profile={"name": "Alpha"}),
        ValidationRequest(agent_id=chain.agent_id, contract=address(2), request_hash="0x1", validator=address(3)),
    )
    return chain


def every_field(kind):
    kind = get_named_type(kind)
    if not is_object_type(kind):
        return ""
    return "{" + " ".join(name + every_field(field.type) for name, field in kind.fields.items()) + "}"


def comparable(value):
    """Normalise the intended differences of GraphQL: enum names, and lists in place of maps."""
    if isinstance(value, list) and value and isinstance(value[0], dict) and list(value[0])[1:] == ["count"]:
        return dict(entry.values() for entry in value)
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    return normalize_name("30d" if value == "DAYS_30" else value) if isinstance(value, str) else value


def test_all_ten_tools_agree_across_interfaces_and_with_openapi(rated, server):
    project = rated.project
    fields = build_client_schema(project.graphql(get_introspection_query())).query_type.fields
    openapi = project.http.get("/openapi.json").json()
    with connect(f"{server.url}/mcp/reputation", project.keys["query"]) as agent:
        assert list(agent.tools()) == list(ARGUMENTS)
        for tool, arguments in ARGUMENTS.items():
            computed, cached = rated.ask(tool, **arguments), rated.ask(tool, **arguments)
            assert cached | {"cachedAt": None} == computed
            described = openapi["paths"][f"/api/v1/query/{tool}"]["post"]["responses"]["200"]["content"]
            jsonschema.validate(cached, described["application/json"]["schema"] | {"components": openapi["components"]})

            over_mcp = agent.call(tool, agentId=rated.agent_id, **arguments)
            assert "untrusted" in over_mcp.pop("warning")
            assert over_mcp == cached

            literals = "".join(f", {name}: {value!r}".replace("'", '"') for name, value in arguments.items())
            document = f"{{ {tool}(agentId: {rated.agent_id}{literals}) {every_field(fields[tool].type)} }}"
            assert comparable(project.graphql(document)[tool]) == comparable(cached)
    assert cached["analysis"]["primaryCause"]["subject"] == "swap"
    assert (cached["modelUsed"], cached["tokensUsed"]) == ("none", 0)


def test_mcp_requires_only_what_has_no_default_and_gives_error_codes(rated, server):
    with connect(f"{server.url}/mcp/reputation", rated.project.keys["query"]) as agent:
        required = {name: tool.input_schema["required"] for name, tool in agent.tools().items()}
        with pytest.raises(ToolError, match=r"INVALID_PERIOD: period must be one of '7d'"):
            agent.call("getReputationSummary", agentId=rated.agent_id, period="1y")
    assert required.pop("compareToBaseline") == ["agentId", "category"]
    assert required.pop("analyzeDispute") == ["agentId", "feedbackIndex"]
    assert list(required.values()) == [["agentId"]] * 8


def test_graphql_carries_large_ids_and_keeps_other_fields_when_one_fails(project):
    chain = Chain(project, 2**200 + project.id)
    chain.store(chain.rating(1, 80))
    document = """query($id: BigInt!, $chain: BigInt) {
        found: getReputationSummary(agentId: $id, chainId: $chain, period: DAYS_7) { agentId period }
        missing: getAgentProfile(agentId: $id, chainId: 1) { owner }
    }"""
    variables = {"id": str(chain.agent_id), "chain": chain.id}
    body = project.http.post("/graphql", json={"query": document, "variables": variables}).json()
    assert body["data"] == {"found": {"agentId": str(chain.agent_id), "period": "DAYS_7"}, "missing": None}
    assert [error["extensions"]["code"] for error in body["errors"]] == ["INVALID_AGENT_ID"]


def test_every_interface_needs_the_query_scope(project, server):
    reader, path = project.auth("triage"), "/api/v1/query/getAgentProfile"
    assert project.http.post(path, json={"agentId": 1}, headers=reader).status_code == 403
    assert project.http.post(path, json={"agentId": 1}, headers={"Authorization": ""}).status_code == 401
    refused = project.http.post("/graphql", json={"query": "{getAgentProfile(agentId: 1) {owner}}"}, headers=reader)
    assert refused.json()["errors"][0]["extensions"]["code"] == "FORBIDDEN"
    with connect(f"{server.url}/mcp/reputation", project.keys["triage"]) as agent:
        assert agent.tools() == {}
        with pytest.raises(ToolError, match="FORBIDDEN"):
            agent.call("getAgentProfile", agentId=1)


@pytest.mark.parametrize(("typed", "meant"), [("peroid", "period"), ("chain", "chainId")])
def test_a_misspelt_argument_is_refused_rather_than_defaulted(project, typed, meant):
    response = project.http.post("/api/v1/query/getReputationSummary", json={"agentId": 1, typed: "7"})
    assert (response.status_code, response.json()["field"]) == (400, meant)
