from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from random import Random
from threading import Event

import httpx2
import pytest

from tests.billing.customers import PRICE, SUMMARY, Customer, block_answers
from tests.billing.stripe_stand_in import Sale, deliver, subscription
from tests.support.servers import eventually


@pytest.mark.slow
def test_kill_9_at_every_step_leaves_no_money_stuck_and_no_discrepancy(
    customer, new_project, wallet, facilitator, stripe
):
    server, busy = customer.server, Customer(new_project(customer.server))
    customer.grant(PRICE)
    busy.grant(40 * 1000)
    deliver(busy.project, subscription(busy.project))
    sales, answered, stop = [Sale.to(busy.project, 50) for _ in range(4)], [], Event()
    events = [sent for sale in sales for sent in (sale.checkout(), sale.refunded(50, 1))]
    claimed, settling = (wallet.sign(customer.challenge()) for _ in range(2))
    facilitator.interceptors["/settle"] = lambda handler: stop.wait(60) and None

    def send_traffic(seed):
        # Profiles do not read the locked ratings table, so these calls continue until the kill.
        random = Random(seed)
        with suppress(httpx2.TransportError):
            while not stop.is_set():
                if random.random() < 0.05:
                    deliver(busy.project, random.choice(events))
                answered.append(busy.ask("getAgentProfile", forceFresh=random.random() < 0.5))

    def states():
        return server.sql("SELECT state FROM x402_payments WHERE payer = %s ORDER BY 1", [wallet.address])

    with ThreadPoolExecutor(9) as threads:
        try:
            interrupted = [threads.submit(customer.keyless, settling)]
            eventually(lambda: states() == [("settling",)])
            traffic = [threads.submit(send_traffic, seed) for seed in range(6)]
            eventually(lambda: len(answered) > 100)
            with block_answers(server):
                interrupted.append(threads.submit(customer.post, SUMMARY, period="7d"))
                interrupted.append(threads.submit(customer.keyless, claimed, period="90d"))
                eventually(lambda: customer.billing()["held"] == PRICE and len(states()) == 2)
                server.kill()
        finally:
            stop.set()
        wait(interrupted)
    assert all(isinstance(call.exception(), httpx2.TransportError) for call in interrupted)
    assert [call.result() for call in traffic] == [None] * 6
    facilitator.interceptors.clear()
    server.start()

    eventually(lambda: customer.billing() == {"balance": PRICE, "held": 0, "hasCard": False})
    customer.ask(SUMMARY, period="7d")
    for payment in (claimed, settling):
        eventually(lambda payment=payment: customer.keyless(payment).is_success)
    assert (customer.balance(), facilitator.token.received_from(wallet.address)) == (0, [PRICE, PRICE])

    for sent in events:
        deliver(busy.project, sent)
    usage = busy.usage()
    assert len(answered) <= len(usage) <= len(answered) + len(traffic)
    assert busy.balance() == 40 * 1000 - sum(cost for cost, method, _ in usage if method == "credits")
    # Skip the wait for the killed sender's lease to expire.
    server.sql("UPDATE meter_outbox SET due_at = now()")
    by_card = sum(cost for cost, method, _ in usage if method == "card")
    eventually(lambda: stripe.metered(f"cus_{busy.project.name}") == by_card)
