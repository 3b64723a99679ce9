import json
from decimal import Decimal

import pytest

from domain.reputation.ingest.models import AgentEvent, Revocation, ValidationRequest, ValidationResponse
from domain.reputation.periods import DAY, HOUR
from tests.reputation.chains import Chain
from tests.reputation.histories import address


def revocation(rating):
    return Revocation(agent_id=rating.agent_id, client=rating.client, feedback_index=rating.feedback_index)


def test_ratings_keep_their_exact_value_and_say_why_they_are_no_score(chain):
    revoked = chain.rating(9, 90)
    chain.store(
        chain.rating(1, 9977, 1 * HOUR, value_decimals=2, tag1="trade", file_uri="ipfs://x", block_number=2**40),
        chain.rating(1, 10**38, 2 * HOUR),
        chain.rating(1, -32, 3 * HOUR, value_decimals=1, tag1="tradingYield"),
        *(chain.rating(client, 1, DAY, tag1="alive") for client in range(5)),
        revoked,
        revocation(revoked),
    )
    answer = chain.ask("getMyFeedbacks", limit=4)
    assert [(row["value"], row["score"], row["excludedAs"]) for row in answer["feedbacks"]] == [
        ("99.77", 99.77, None),
        (str(10**38), None, "outOfRange"),
        ("-3.2", None, "measure"),
        ("1", None, "flag"),
    ]
    assert (answer["total"], answer["hasMore"]) == (8, True)
    assert (answer["feedbacks"][0]["fileUri"], answer["feedbacks"][0]["blockNumber"]) == ("ipfs://x", 2**40)
    assert chain.ask("getMyFeedbacks", fromTimestamp=chain.now - 2 * HOUR)["total"] == 2


def test_pages_neither_repeat_nor_skip_ratings_of_the_same_second(chain):
    chain.store(*(chain.rating(n % 4, n, (n % 3 + 1) * HOUR) for n in range(40)))
    whole = chain.ask("getMyFeedbacks", limit=5000)["feedbacks"]
    pages = [chain.ask("getMyFeedbacks", limit=7, offset=offset) for offset in range(0, 49, 7)]
    assert len(whole) == 40
    assert [row for page in pages for row in page["feedbacks"]] == whole
    assert [page["hasMore"] for page in pages] == [True] * 5 + [False] * 2


def test_validations_show_their_last_response_and_filter_by_state(chain):
    def validation(name, *responses):
        key = {"agent_id": chain.agent_id, "contract": address(1), "request_hash": name, "validator": address(2)}
        yield ValidationRequest(**key, timestamp=1000, block_number=1)
        for order, score in enumerate(responses, 2):
            yield ValidationResponse(**key, timestamp=1000 * order, block_number=order, score=score)

    chain.store(*validation("0xa"), *validation("0xb", 100, 49), *validation("0xc", 50))

    def listed(**arguments):
        rows = chain.ask("getValidationHistory", **arguments)["validations"]
        return [(row["requestHash"], row["response"], row["score"]) for row in rows]

    assert listed() == [("0xb", 0, 49), ("0xc", 1, 50), ("0xa", None, None)]
    assert [listed(status=status)[0] for status in ("rejected", "validated", "pending")] == listed()
    assert chain.ask("getValidationHistory", status="pending")["total"] == 1


def test_a_profile_keeps_its_metadata_exactly_even_from_the_cache(chain):
    metadata = {"name": "Alpha", "supply": 10**30, "fee": Decimal("0.12345678901234567890123")}
    chain.store(
        AgentEvent(
            agent_id=chain.agent_id,
            is_registration=True,
            owner=address(5),
            timestamp=9,
            token_uri="ipfs://x",
            profile=metadata,
        )
    )
    for _ in range(2):
        profile = json.loads(chain.post("getAgentProfile").text, parse_float=Decimal)
        assert (profile["owner"], profile["registeredAt"], profile["metadata"]) == (address(5), 9, metadata)


def test_one_id_on_two_chains_is_two_agents(chain, start_server, new_project):
    other = Chain(chain.project, chain.agent_id)
    chain.store(chain.rating(1, 10, 2 * HOUR))
    other.store(other.rating(1, 90))
    assert [row["chainId"] for row in chain.ask("getMyFeedbacks", chainId=None)["feedbacks"]] == [other.id, chain.id]
    assert chain.ask("getReputationSummary")["metrics"]["averageScore"] == 10
    refused = chain.post("getReputationSummary", chainId=None).json()
    assert (refused["code"], refused["field"]) == ("INVALID_INPUT", "chainId")
    assert str(chain.id) in refused["error"]
    assert str(other.id) in refused["error"]

    chain.project = new_project(start_server(database_url=chain.project.database_url, default_chain=other.id))
    assert chain.ask("getReputationSummary", chainId=None)["chainId"] == other.id


@pytest.mark.parametrize("agent_id", [0, 2**256 - 1])
def test_the_least_and_the_greatest_id_are_agents(project, agent_id):
    chain = Chain(project, agent_id)
    chain.store(chain.rating(1, 80))
    assert [chain.ask("getReputationSummary")["agentId"] for _ in range(2)] == [agent_id] * 2


def test_with_no_scores_tier_1_gives_zeros_and_the_higher_tiers_refuse(chain):
    chain.store(chain.rating(1, 560, tag1="responseTime"))
    metrics = chain.ask("getReputationSummary", chainId=None)["metrics"]
    assert (metrics["totalFeedbacks"], metrics["averageScore"]) == (0, None)
    assert chain.ask("getReputationTrend")["dataPoints"] == []
    for tool in (
        "getClientAnalysis",
        "compareToBaseline",
        "getReputationReport",
        "analyzeDispute",
        "getRootCauseAnalysis",
    ):
        assert chain.refusal(tool, category="responseTime", feedbackIndex=1)[:2] == (422, "INSUFFICIENT_DATA")


def test_bad_arguments_are_refused_by_name(chain):
    chain.store(chain.rating(1, 80))
    for tool, arguments, expected in [
        ("getAgentProfile", {"agentId": chain.agent_id + 1}, (404, "INVALID_AGENT_ID", "agentId")),
        ("getMyFeedbacks", {"chainId": chain.id + 1}, (404, "INVALID_AGENT_ID", "agentId")),
        ("getAgentProfile", {"agentId": None}, (400, "INVALID_INPUT", "agentId")),
        ("getAgentProfile", {"agentId": True}, (400, "INVALID_INPUT", "agentId")),
        ("getAgentProfile", {"agentId": 2**256}, (400, "INVALID_INPUT", "agentId")),
        ("getReputationSummary", {"period": "14d"}, (400, "INVALID_PERIOD", "period")),
        ("getReputationSummary", {"period": 30}, (400, "INVALID_PERIOD", "period")),
        ("getReputationTrend", {"granularity": "month"}, (400, "INVALID_INPUT", "granularity")),
        ("getMyFeedbacks", {"offset": -1}, (400, "INVALID_INPUT", "offset")),
        ("getMyFeedbacks", {"offset": 2**63}, (400, "INVALID_INPUT", "offset")),
        ("getMyFeedbacks", {"fromTimestamp": "soon"}, (400, "INVALID_INPUT", "fromTimestamp")),
        ("compareToBaseline", {}, (400, "INVALID_INPUT", "category")),
        ("compareToBaseline", {"category": "'\0%s"}, (422, "INSUFFICIENT_DATA", None)),
        ("getRootCauseAnalysis", {"threshold": "NaN"}, (400, "INVALID_INPUT", "threshold")),
        ("getRootCauseAnalysis", {"period": "all"}, (422, "INSUFFICIENT_DATA", "period")),
        ("analyzeDispute", {"feedbackIndex": 2}, (404, "NOT_FOUND", "feedbackIndex")),
        ("getEverything", {}, (404, "NOT_FOUND", None)),
    ]:
        assert chain.refusal(tool, **arguments) == expected, arguments
    assert chain.ask("getMyFeedbacks", offset=2**63 - 1)["feedbacks"] == []
    assert chain.ask("getReputationSummary", agentId=str(chain.agent_id), period="7D")["period"] == "7d"


def test_an_ambiguous_dispute_lists_the_candidates_and_takes_an_address_in_any_case(chain):
    rival, critic = chain.agent_id + 1, address(0xABC)
    elsewhere = [
        chain.rating(client, value, agent_id=rival + n) for n in range(5) for client, value in ((critic, 5), (1, 90))
    ]
    chain.store(chain.rating(critic, 10), *(chain.rating(client, 90, 3 * DAY) for client in range(20)), *elsewhere)
    refused = chain.post("analyzeDispute", feedbackIndex=1).json()
    assert (refused["code"], refused["field"]) == ("INVALID_INPUT", "clientAddress")
    assert critic in refused["error"]
    analysis = chain.ask("analyzeDispute", feedbackIndex=1, clientAddress=critic.upper())["analysis"]
    assert analysis["feedbackDetails"]["score"] == 10
    assert analysis["possibleCauses"][0]["evidence"] == "The client marked down 5 of the 5 other agents that it scored."


@pytest.mark.parametrize("tool", ["getMyFeedbacks", "getValidationHistory"])
def test_an_offset_beyond_32_bits_gives_an_empty_page(chain, tool):
    chain.store(chain.rating(1, 80))
    assert chain.ask(tool, offset=2**63 - 1)["hasMore"] is False
