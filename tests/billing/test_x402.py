import json
from base64 import b64decode, b64encode
from collections import Counter
from copy import deepcopy
from threading import Barrier

import pytest
from x402 import x402Client
from x402.http.clients import x402HttpxClient

from tests.billing.customers import PRICE, SUMMARY, Customer, audit, concurrently, decoded, in_thread
from tests.billing.facilitator import BASE, PAYEES, SOLANA, CoinbaseStandIn, Wallet
from tests.support.mcp import connect

PAID = (PRICE, "x402", None)


def paying_client_asks(customer, wallet):
    async def ask():
        async with x402HttpxClient(wallet.register_on(x402Client()), timeout=60, trust_env=False) as http:
            return await http.post(f"{customer.server.url}/api/v1/query/{SUMMARY}", json=customer.arguments)

    return in_thread(ask())


def refusal_message(response):
    """Return the message of a 402 response, after checking that it repeats the payment requirements."""
    assert (response.status_code, response.json()["code"]) == (402, "PAYMENT_REQUIRED"), response.text
    assert decoded(response.headers["PAYMENT-REQUIRED"])["error"] == f"PAYMENT_REQUIRED: {response.json()['error']}"
    return response.json()["error"]


def with_authorization(payment, **changes):
    payment = deepcopy(payment)
    payment["payload"]["authorization"] |= changes
    return payment


def test_the_packages_own_client_pays_the_base_price_with_no_key(customer, wallet, facilitator):
    [offer] = customer.challenge()["accepts"]
    assert [offer[name] for name in ("scheme", "network", "amount", "payTo")] == ["exact", BASE, "10000", PAYEES[BASE]]
    computed, cached = paying_client_asks(customer, wallet), paying_client_asks(customer, wallet)
    assert (computed.json()["metrics"]["totalFeedbacks"], bool(cached.json()["cachedAt"])) == (5, True)
    receipt = decoded(computed.headers["PAYMENT-RESPONSE"])
    assert (receipt["success"], receipt["payer"], receipt["network"]) == (True, wallet.address, BASE)
    assert facilitator.token.received_from(wallet.address) == [PRICE, PRICE]
    assert customer.usage() == [PAID, PAID]
    query = "SELECT project_id FROM x402_payments JOIN usage_logs ON id = call_id WHERE transaction = %s"
    assert customer.server.sql(query, [receipt["transaction"]]) == [(None,)]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_pays_with_no_key(customer, wallet, facilitator, mode):
    with connect(f"{customer.server.url}/mcp/reputation", mode=mode) as agent:
        assert "0.01 USDC" in agent.tools()[SUMMARY].description
        asked = agent.result(SUMMARY, customer.arguments)
        assert asked.is_error
        assert json.loads(asked.content[0].text) == asked.structured_content
        meta = {"x402/payment": wallet.sign(asked.structured_content)}
        paid, replayed = (agent.result(SUMMARY, customer.arguments, meta=meta) for _ in range(2))
    assert (paid.is_error, paid.structured_content["metrics"]["totalFeedbacks"]) == (False, 5)
    assert paid.meta["x402/payment-response"]["success"]
    assert replayed.is_error
    assert "used already" in replayed.structured_content["error"]
    assert facilitator.token.received_from(wallet.address) == [PRICE]


def test_tools_claim_to_be_read_only_only_while_they_are_free(customer, project):
    for each, is_free in [(project, True), (customer.project, False)]:
        with connect(f"{each.server.url}/mcp/reputation", each.keys["query"]) as agent:
            hints = {
                (tool.annotations.read_only_hint, tool.annotations.idempotent_hint) for tool in agent.tools().values()
            }
        assert hints == {(is_free, is_free)}


def test_a_payment_is_used_before_credits_and_a_bad_key_is_still_refused(customer, wallet):
    keys, payment = customer.project.keys, wallet.sign(customer.challenge())
    assert [customer.keyless(payment, key=key).status_code for key in (keys["read"], "unknown")] == [403, 401]
    customer.grant(PRICE)
    assert customer.keyless(payment, key=keys["query"]).is_success
    assert (customer.balance(), customer.project.graphql("{ usage { cost } }")["usage"]) == (PRICE, [{"cost": PRICE}])
    query = {"query": f"{{ {SUMMARY}(agentId: {customer.id}) {{ period }} }}"}
    assert "UNAUTHENTICATED" in customer.project.http.post("/graphql", json=query, headers={"Authorization": ""}).text


def test_altered_expired_small_and_malformed_payments_are_refused(customer, wallet, facilitator):
    challenge, stranger = customer.challenge(), Wallet().address
    good, small = wallet.sign(challenge), wallet.sign(challenge, amount=str(PRICE - 1))
    for payment, cause in [
        (small, "value_mismatch"),
        (with_authorization(small, value=str(PRICE)), "signature"),
        (with_authorization(good, **{"from": stranger}), "signature"),
        (wallet.sign(challenge, payTo=stranger), "recipient_mismatch"),
        (wallet.sign(challenge, maxTimeoutSeconds=-1), "valid_before"),
        (
            wallet.sign(challenge, network="eip155:8453", asset="0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"),
            "signature",
        ),
        (wallet.sign(customer.challenge("getMyFeedbacks")), "differs from the requirements in amount"),
        (good | {"accepted": good["accepted"] | {"payTo": stranger}}, "differs from the requirements in payTo"),
        (good | {"x402Version": 1}, "x402Version must be 2"),
        (good | {"payload": {}}, "one authorization"),
        (good | {"payload": good["payload"] | {"permit2Authorization": {}}}, "one authorization"),
        (with_authorization(good, nonce="0x\0"), "one authorization"),
        (with_authorization(good, to="\ud800"), "not an x402 payment"),
        (with_authorization(good, value=float("nan")), "not an x402 payment"),
        (with_authorization(good, to="x" * 20_000), "over 16 KiB"),
        ([], "not an x402 payment"),
        ("!", "not an x402 payment"),
        (b64encode(b"[" * 10_000).decode(), "not an x402 payment"),
    ]:
        assert cause in refusal_message(customer.keyless(payment))
    assert (customer.usage(), facilitator.token.received_from(wallet.address)) == ([], [])
    # None of the altered copies has consumed the nonce.
    assert customer.keyless(good).is_success


def test_one_payment_sent_concurrently_in_different_encodings_buys_one_answer(customer, wallet, facilitator):
    payment, together, settled = wallet.sign(customer.challenge()), Barrier(12), []
    nonce = payment["payload"]["authorization"]["nonce"]
    reencoded = with_authorization(payment, nonce=f"0x{nonce[2:].upper()}", **{"from": wallet.address.lower()})
    # Every request is verified before any of them claims the payment.
    facilitator.interceptors["/verify"] = lambda handler: (handler(), together.wait(9))[0]
    facilitator.interceptors["/settle"] = lambda handler: settled.append(True) or handler()
    responses = concurrently(customer.keyless, [payment, reencoded] * 6)
    assert Counter(response.status_code for response in responses) == {200: 1, 402: 11}
    assert "used already" in refusal_message(customer.keyless(reencoded))
    assert (len(settled), customer.usage()) == (1, [PAID])


def test_a_failed_call_costs_nothing_and_leaves_the_payment_usable(customer, wallet, facilitator):
    payment = wallet.sign(customer.challenge())
    assert customer.keyless(payment, period="1y").status_code == 400
    assert customer.keyless(payment, agentId=customer.agent_id + 1).status_code == 404
    assert facilitator.token.received_from(wallet.address) == []
    assert customer.keyless(payment).is_success
    assert customer.usage() == [(0, None, "INVALID_AGENT_ID"), PAID]


@pytest.mark.parametrize("status", [200, 400])
def test_the_answer_is_withheld_when_settling_is_refused(customer, wallet, facilitator, status):
    def after_emptying_the_wallet(handler):
        facilitator.token.empty_wallets.add(wallet.address.lower())
        return status, handler()[1]

    facilitator.interceptors["/settle"] = after_emptying_the_wallet
    response = customer.keyless(wallet.sign(customer.challenge()))
    assert "could not be settled (invalid_exact_evm_insufficient_balance)" in refusal_message(response)
    assert decoded(response.headers["PAYMENT-RESPONSE"])["success"] is False
    assert customer.usage() == [(0, None, "PAYMENT_REQUIRED")]


def test_a_facilitator_failure_is_reported_as_an_outage_not_as_a_bad_payment(customer, wallet, facilitator):
    payment = wallet.sign(customer.challenge())
    for path in ("/verify", "/settle"):
        for reply, cause in [(None, "did not answer"), ((500, {}), "no usable reply"), ((200, []), "no usable reply")]:
            facilitator.interceptors = {path: lambda handler, reply=reply: reply}
            response = customer.keyless(payment)
            assert (response.status_code, "PAYMENT-REQUIRED" in response.headers) == (503, False)
            assert cause in response.json()["error"]
    facilitator.interceptors = {}
    assert customer.keyless(payment).is_success
    assert facilitator.token.received_from(wallet.address) == [PRICE]


def test_a_payment_that_confirms_late_gets_its_answer_when_sent_again(customer, wallet, facilitator):
    payment, facilitator.token.receipt_timeouts = wallet.sign(customer.challenge()), 2
    assert "send this same payment again" in customer.keyless(payment).json()["error"]
    higher_priced = payment | {"accepted": customer.challenge("getReputationReport")["accepts"][0]}
    assert "used already" in refusal_message(customer.keyless(higher_priced, "getReputationReport"))
    assert customer.keyless(payment).is_success
    assert "used already" in refusal_message(customer.keyless(payment))
    assert facilitator.token.received_from(wallet.address) == [PRICE]


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (400, "settle_exact_evm_transaction_confirmation_timed_out"),
        (200, "invalid_exact_evm_failed_to_get_receipt"),
        (200, "invalid_exact_evm_nonce_already_used"),
        (500, "a_reason_of_tomorrow"),
    ],
)
def test_a_settlement_with_no_final_reason_is_pending_and_recorded(customer, wallet, facilitator, status, reason):
    payment = wallet.sign(customer.challenge())
    facilitator.interceptors["/settle"] = lambda handler: (
        status,
        handler()[1] | {"success": False, "errorReason": reason},
    )
    response = customer.keyless(payment)
    assert (response.status_code, "PAYMENT-REQUIRED" in response.headers) == (503, False)
    [row] = [row for row in audit(customer.server).unresolved_payments if row["payer"] == wallet.address]
    assert all(part in response.json()["error"] for part in (reason, row["transaction"], "same payment again"))
    assert facilitator.token.received_from(wallet.address) == [PRICE]


def test_a_final_refusal_needs_no_more_than_its_reason(customer, wallet, facilitator):
    facilitator.interceptors["/settle"] = lambda handler: (400, {"success": False, "errorReason": "insufficient_funds"})
    assert "(insufficient_funds)" in refusal_message(customer.keyless(wallet.sign(customer.challenge())))
    assert wallet.address not in [row["payer"] for row in audit(customer.server).unresolved_payments]


def test_coinbase_gets_a_fresh_jwt_each_time_and_its_pending_500_is_tried_again(start_server, new_project, wallet):
    with CoinbaseStandIn() as coinbase:
        customer = Customer(new_project(start_server(billing="on", **coinbase.settings(BASE))))
        coinbase.token.receipt_timeouts = 1
        assert customer.keyless(wallet.sign(customer.challenge())).is_success
    assert coinbase.token.received_from(wallet.address) == [PRICE]
    assert customer.project.http.post("/api/feedback", content=b"[" * 500_000).is_client_error


def test_a_payment_whose_settlement_reply_was_lost_appears_in_the_audit(customer, wallet, facilitator):
    payment = wallet.sign(customer.challenge())
    facilitator.interceptors["/settle"] = lambda handler: handler() and None
    assert customer.keyless(payment).status_code == 503
    facilitator.interceptors.clear()
    assert "An earlier try may have taken it" in refusal_message(customer.keyless(payment))
    assert wallet.address in [row["payer"] for row in audit(customer.server).unresolved_payments]


def test_deep_nesting_is_still_refused_once_the_evm_packages_are_loaded(customer, wallet):
    assert customer.keyless(wallet.sign(customer.challenge())).is_success
    for path in ("/api/feedback", "/graphql", "/mcp/reputation"):
        assert customer.project.http.post(path, content=b"[" * 500_000).is_client_error


def test_openapi_describes_payment_and_the_webhook(customer):
    paths = customer.project.http.get("/openapi.json").json()["paths"]
    described = paths[f"/api/v1/query/{SUMMARY}"]["post"]
    assert [parameter["name"] for parameter in described["parameters"]] == ["PAYMENT-SIGNATURE"]
    assert list(described["responses"]["402"]["headers"]) == ["PAYMENT-REQUIRED"]
    keyless = {path for path, methods in paths.items() if {} in methods.get("post", {}).get("security", ())}
    assert keyless == {
        path for path in paths if path.startswith(("/api/v1/query/", "/api/v1/stripe/", "/api/visitors/"))
    }


def test_solana_pays_once_with_any_fee_payer_and_keyless_callers_are_limited(
    start_server, new_project, facilitator, wallet, monkeypatch
):
    monkeypatch.setitem(facilitator.interceptors, "/supported", lambda handler: None)
    customer = Customer(new_project(start_server(billing="on", x402_rate_limit=12, **facilitator.settings(SOLANA))))
    assert (customer.keyless().status_code, customer.post(SUMMARY).status_code) == (503, 402)
    monkeypatch.undo()

    assert decoded(paying_client_asks(customer, wallet).headers["PAYMENT-RESPONSE"])["network"] == SOLANA
    challenge = customer.challenge()
    assert "amount_insufficient" in refusal_message(customer.keyless(wallet.sign(challenge, amount="9999")))
    # Use a different fee payer, as another worker might have offered.
    extra = challenge["accepts"][0]["extra"]
    extra["feePayer"] = next(one for one in facilitator.cluster.get_addresses() if one != extra["feePayer"])
    payment = wallet.sign(challenge)
    assert customer.keyless(payment).is_success
    # The facilitator fills in the first signature, so a payer can alter it freely.
    varied = bytearray(b64decode(payment["payload"]["transaction"]))
    varied[1] ^= 1
    assert "used already" in refusal_message(
        customer.keyless(payment | {"payload": {"transaction": b64encode(varied).decode()}})
    )
    assert "Solana transaction" in refusal_message(customer.keyless(payment | {"payload": {"transaction": 1}}))
    assert len(facilitator.cluster.sent) == 2

    assert 429 in [customer.keyless().status_code for _ in range(12)]
    assert customer.post(SUMMARY).status_code == 402
