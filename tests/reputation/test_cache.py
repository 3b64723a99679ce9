from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from db.reputation.cache import prune
from domain.reputation.ingest.models import Revocation

SUMMARY, CLIENTS = "getReputationSummary", "getClientAnalysis"
OF_CHAIN = "arguments->>'chainId' = %s::text"


@pytest.fixture
def rated(chain):
    chain.store(chain.rating(1, 80, tag1="trade"))
    return chain


def test_a_hit_is_the_same_answer_with_the_time_it_was_computed(rated, new_project, server):
    computed = rated.ask(SUMMARY)
    rated.project = new_project(server)
    hit = rated.ask(SUMMARY, period="30d", chainId=None)
    assert (computed["cachedAt"], computed["notice"]) == (None, None)
    assert hit["cachedAt"].endswith("Z")
    assert hit | {"cachedAt": None} == computed


def test_every_argument_is_in_the_key(rated):
    assert len(rated.ask(CLIENTS, minFeedbacks=1)["topClients"]) == 1
    assert rated.ask(CLIENTS, minFeedbacks=2)["topClients"] == []


def test_synced_ratings_show_at_once_in_tier_1_and_when_forced_in_tier_2(rated):
    def clients(**arguments):
        answer = rated.ask(CLIENTS, **arguments)
        return answer["clientSegments"]["new"]["count"], answer["cachedAt"] is not None, answer["notice"]

    assert rated.ask(SUMMARY)["metrics"]["totalFeedbacks"] == 1
    assert clients() == (1, False, None)
    rated.sync(rated.rating(2, 40))
    assert rated.ask(SUMMARY)["metrics"]["totalFeedbacks"] == 2
    assert clients() == (1, True, None)
    assert clients(forceFresh=True) == (2, False, "CACHE_MISS")
    assert clients() == (2, True, None)


def test_a_mended_import_and_a_revocation_show_at_once_in_every_tier(chain):
    def means():
        return [client["averageScore"] for client in chain.ask(CLIENTS, minFeedbacks=1)["topClients"]]

    chain.store(mistyped := chain.rating(1, 9), other := chain.rating(2, 50))
    assert means() == [9, 50]
    chain.store(replace(mistyped, value=90))
    assert means() == [90, 50]
    chain.sync(Revocation(agent_id=chain.agent_id, client=other.client, feedback_index=1))
    assert means() == [90]
    chain.store(replace(mistyped, value=90))
    assert chain.ask(CLIENTS, minFeedbacks=1)["cachedAt"]


def test_a_tag_that_other_agents_ratings_turn_into_a_flag_shows_at_once(rated):
    rated.store(rated.rating(2, 1, tag1="alive"))
    assert rated.ask(SUMMARY)["metrics"]["averageScore"] == 40.5
    rated.store(*(rated.rating(client, 1, agent_id=rated.agent_id + 1, tag1="alive") for client in range(5)))
    assert rated.ask(SUMMARY)["metrics"]["averageScore"] == 80


def test_each_tier_has_its_lifetime_and_expired_rows_are_neither_served_nor_kept(rated, server):
    for tool in ("getAgentProfile", SUMMARY, CLIENTS, "getReputationReport"):
        rated.ask(tool)
    lifetimes = f"SELECT tier, extract(epoch FROM expires_at - created_at) FROM query_cache WHERE {OF_CHAIN} ORDER BY 1"
    assert server.sql(lifetimes, [rated.id]) == [(0, 300), (1, 3600), (2, 21_600), (3, 86_400)]
    server.sql(f"UPDATE query_cache SET expires_at = now() WHERE {OF_CHAIN} AND tier > 0", [rated.id])
    assert rated.ask(SUMMARY)["cachedAt"] is None

    async def prune_now(ctx):
        async with ctx.db.session() as session:
            await prune(session, 10_000)

    rated.project.run(prune_now)
    assert server.sql(lifetimes, [rated.id]) == [(0, 300), (1, 3600)]


def test_identical_calls_that_arrive_together_compute_once(rated):
    with ThreadPoolExecutor(20) as callers:
        answers = list(callers.map(lambda _: rated.ask("getReputationReport"), range(20)))
    assert sum(answer["cachedAt"] is None for answer in answers) == 1


def test_the_lease_of_a_dead_process_expires(rated, server):
    rated.ask(SUMMARY)
    orphan = f"UPDATE query_cache SET result = NULL, expires_at = now() + interval '0.3 s' WHERE {OF_CHAIN}"
    server.sql(orphan, [rated.id])
    assert rated.ask(SUMMARY)["cachedAt"] is None


def test_every_call_is_logged_and_free(rated, server):
    rated.ask(SUMMARY)
    rated.ask(SUMMARY)
    rated.post("compareToBaseline", category="none")
    columns = "tool, tier, cost, cached, error_code, arguments->>'period'"
    assert server.sql(
        f"SELECT {columns} FROM usage_logs WHERE project_id = %s ORDER BY created_at", [rated.project.id]
    ) == [
        (SUMMARY, 1, 0, False, None, "30d"),
        (SUMMARY, 1, 0, True, None, "30d"),
        ("compareToBaseline", 2, 0, False, "INSUFFICIENT_DATA", "30d"),
    ]
