import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import NoneType

import pytest

from domain.billing.config import BillingConfig
from domain.common.errors import Forbidden, PaymentRequired
from domain.common.policy import Policy
from domain.reputation.arguments import PeriodQuery
from domain.reputation.tiers import AGGREGATED
from resolvers.billing.project_charge import ProjectCharge
from resolvers.billing.service import PaymentService
from resolvers.reputation.overview import get_agent_overview
from tests.billing.customers import CACHED_PRICE, PRICE, SUMMARY, Customer, block_answers, command, concurrently
from tests.graphql_api.clients import open_socket
from tests.support.mcp import connect
from tests.support.projects import run_as_operator
from tests.support.servers import eventually


def statuses(responses):
    return Counter(response.status_code for response in responses)


def test_with_billing_off_queries_are_free_and_nothing_is_for_sale(project):
    customer = Customer(project)
    customer.grant(PRICE)
    customer.ask(SUMMARY)
    assert (customer.balance(), customer.usage()) == (PRICE, [(0, None, None)])
    assert customer.keyless("a payment").status_code == 401
    assert project.http.post("/api/v1/stripe/webhook").status_code == 404
    refused = project.http.post("/graphql", json={"query": "mutation { buyCredits(amount: 5000000) { url } }"}).json()
    assert "BACKCHANNEL_BILLING is off" in refused["errors"][0]["message"]


@pytest.mark.parametrize(
    ("tool", "price", "cached_price"),
    [
        ("getMyFeedbacks", 1_000, 300),
        (SUMMARY, 10_000, 3_000),
        ("getClientAnalysis", 50_000, 15_000),
        ("getReputationReport", 200_000, 60_000),
    ],
)
def test_a_call_costs_its_tier_price_a_cache_hit_less_and_a_failure_nothing(customer, tool, price, cached_price):
    customer.grant(2 * price + cached_price)
    assert customer.refusal(tool, agentId=customer.agent_id + 1)[0] == 404
    for arguments in ({}, {}, {"forceFresh": True}):
        customer.ask(tool, **arguments)
    paid = [price, cached_price, price]
    assert customer.usage() == [(0, None, "INVALID_AGENT_ID"), *((cost, "credits", None) for cost in paid)]
    assert customer.ledger()[1:] == [("charge", -cost) for cost in paid]
    assert customer.balance() == 0


def test_a_call_that_fails_while_computing_releases_its_hold(customer):
    customer.grant(50_000)
    assert customer.refusal("compareToBaseline", category="unused")[1] == "INSUFFICIENT_DATA"
    assert customer.billing() == {"balance": 50_000, "held": 0, "hasCard": False}


def test_every_interface_refuses_and_charges_alike_and_feedback_stays_free(customer):
    project, query = customer.project, f"{{ {SUMMARY}(agentId: {customer.agent_id}) {{ agentId }} }}"
    with connect(f"{customer.server.url}/mcp/reputation", project.keys["query"]) as agent:
        refusal = customer.post(SUMMARY).json()["error"]
        for part in ("0.01 USDC", "0.003", "has 0.00 USDC", "buyCredits", "subscribeByCard", "x402"):
            assert part in refusal
        [error] = project.http.post("/graphql", json={"query": query}).json()["errors"]
        assert (error["extensions"]["code"], error["message"]) == ("PAYMENT_REQUIRED", refusal)
        assert agent.result(SUMMARY, customer.arguments).structured_content["error"] == f"PAYMENT_REQUIRED: {refusal}"
        project.submit()

        customer.grant(PRICE + 2 * CACHED_PRICE)
        agent.call(SUMMARY, **customer.arguments)
        project.graphql(query)
        customer.ask(SUMMARY)
    assert customer.balance() == 0
    usage = project.graphql("{ usage { tool calls cached failed cost } }")["usage"]
    assert usage == [{"tool": SUMMARY, "calls": 6, "cached": 2, "failed": 3, "cost": PRICE + 2 * CACHED_PRICE}]


def test_a_document_pays_for_each_alias_and_keeps_what_it_could_pay_for(customer):
    customer.grant(3 * PRICE)
    fields = " ".join(
        f"a{n}: {SUMMARY}(agentId: {customer.agent_id}, forceFresh: true) {{ agentId }}" for n in range(5)
    )
    body = customer.project.http.post("/graphql", json={"query": f"{{ {fields} }}"}).json()
    assert sum(answer is not None for answer in body["data"].values()) == 3
    assert [error["extensions"]["code"] for error in body["errors"]] == ["PAYMENT_REQUIRED"] * 2
    assert customer.balance() == 0


def test_a_balance_that_covers_only_the_cached_price_buys_only_a_cached_answer(customer, new_project):
    other = Customer(new_project(customer.server))
    customer.grant(CACHED_PRICE)
    assert customer.refusal(SUMMARY)[1] == "PAYMENT_REQUIRED"
    other.grant(PRICE)
    assert other.ask(SUMMARY, **customer.arguments)["cachedAt"] is None
    assert customer.refusal(SUMMARY, forceFresh=True)[1] == "PAYMENT_REQUIRED"
    assert customer.ask(SUMMARY)["cachedAt"]
    assert (customer.balance(), other.balance()) == (0, 0)


def test_callers_who_cannot_pay_for_computing_do_not_fail_one_who_can(customer, new_project):
    poor = Customer(new_project(customer.server))
    poor.grant(999)
    customer.grant(5 * 1000)
    for limit in range(1, 6):
        callers = [poor] * 6 + [customer] + [poor] * 2
        responses = concurrently(
            lambda one, n=limit: one.post("getMyFeedbacks", limit=n, **customer.arguments), callers
        )
        assert (responses[6].status_code, responses[6].json()["cachedAt"]) == (200, None)
    assert customer.balance() == 0


@pytest.mark.parametrize(
    ("balance", "arguments"),
    [
        (50 * 1000, lambda n: {"forceFresh": True}),
        (50 * 1000, lambda n: {"limit": n + 1}),
        (1000 + 49 * 300, lambda n: {}),
    ],
    ids=["fresh", "all different", "all the same"],
)
def test_200_calls_at_once_on_two_workers_get_exactly_the_50_answers_paid_for(customer, balance, arguments):
    customer.grant(balance)
    responses = concurrently(lambda n: customer.post("getMyFeedbacks", **arguments(n)), range(200))
    assert statuses(responses) == {200: 50, 402: 150}
    assert customer.billing() == {"balance": 0, "held": 0, "hasCard": False}
    assert Counter(method for _, method, _ in customer.usage()) == {"credits": 50, None: 150}
    query = "SELECT min(balance), count(*) FROM credit_ledger WHERE project_id = %s"
    assert customer.server.sql(query, [customer.project.id]) == [(0, 51)]


def test_only_one_of_several_racing_processes_reserves_the_last_credits(customer):
    async def race(ctx):
        # Separate services act like separate processes, so only the database lock serializes them.
        charges = [
            ProjectCharge(PaymentService(ctx.db, BillingConfig()), customer.project.id, SUMMARY, AGGREGATED)
            for _ in range(8)
        ]
        return await asyncio.gather(*(charge.reserve() for charge in charges), return_exceptions=True)

    customer.grant(PRICE)
    assert Counter(map(type, customer.project.run(race))) == {NoneType: 1, PaymentRequired: 7}


def test_a_hold_is_renewed_and_not_spent_twice_and_a_caller_that_disconnects_still_pays(customer):
    customer.grant(PRICE)
    expiry = "SELECT expires_at FROM credit_holds WHERE project_id = %s", [customer.project.id]
    with block_answers(customer.server), open_socket(customer.server) as socket:
        socket.init(customer.project.auth("query")).start("1", f"{{ {SUMMARY}(agentId: {customer.id}) {{ period }} }}")
        first = eventually(lambda: customer.server.sql(*expiry))
        socket.stop("1")
        assert "0.01 is held for calls under way" in customer.post("getAgentProfile").json()["error"]
        eventually(lambda: customer.server.sql(*expiry) > first)
    eventually(lambda: customer.billing() == {"balance": 0, "held": 0, "hasCard": False})


def test_an_answer_is_withheld_if_its_hold_expired_and_the_credits_are_gone(customer):
    customer.grant(PRICE)
    with ThreadPoolExecutor(1) as thread:
        with block_answers(customer.server):
            call = thread.submit(customer.post, SUMMARY)
            eventually(lambda: customer.billing()["held"])
            customer.server.sql("DELETE FROM credit_holds WHERE project_id = %s", [customer.project.id])
            customer.grant(-1)
        assert call.result().status_code == 402
    assert customer.balance() == PRICE - 1


def test_the_commands_grant_revoke_and_print_and_the_ledger_pages(customer):
    def credits(*arguments):
        return command("credits", *arguments, "--project", customer.project.name, **customer.server.settings)

    credits("grant", "1.000001")
    assert "the project has 1.000001 USDC" in credits("revoke", "2").exception.message
    credits("revoke", ".5")
    assert credits("balance").stdout == "0.500001\n"

    query = "query ($after: String) { ledger(first: 1, after: $after) { nodes { kind amount balance } %s } }"
    query %= "pageInfo { hasNextPage endCursor }"
    newest = customer.project.graphql(query)["ledger"]
    oldest = customer.project.graphql(query, after=newest["pageInfo"]["endCursor"])["ledger"]
    assert newest["nodes"] + oldest["nodes"] == [
        {"kind": "GRANT", "amount": -500_000, "balance": 500_001},
        {"kind": "GRANT", "amount": 1_000_001, "balance": 1_000_001},
    ]
    assert [page["pageInfo"]["hasNextPage"] for page in (newest, oldest)] == [True, False]


def test_the_dashboard_gives_answers_free_to_the_operator_alone(customer):
    def look(project):
        query, policy = PeriodQuery.parse(customer.arguments), Policy(billing=BillingConfig())
        return run_as_operator(
            customer.server.database_url, project, lambda ctx: get_agent_overview(ctx, query), policy
        )

    assert look("default").summary.metrics.total_feedbacks == 5
    with pytest.raises(Forbidden, match="charges for reputation queries"):
        look(customer.project.name)
