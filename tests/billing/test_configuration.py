import os
import subprocess
import sys

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backchannel.billing_check import check_billing
from backchannel.settings import Settings
from domain.billing.config import X402Config
from domain.billing.money import format_usdc, parse_usdc
from domain.common.errors import InvalidInput
from providers.payments.x402_facilitator import Facilitator
from tests.billing.customers import PRICE, SUMMARY, command, in_thread
from tests.billing.facilitator import BASE, KEY, PAYEES, SOLANA
from tests.billing.stripe_stand_in import Sale, deliver
from tests.support.servers import environment, run_command

STRIPE = {"stripe_key": "sk_test_x", "stripe_webhook_secret": "whsec_x", "stripe_url": "http://127.0.0.1:9"}
X402 = {"x402_facilitator_url": "http://127.0.0.1:9", "x402_network": BASE, "x402_pay_to": PAYEES[BASE]}
COINBASE = {"x402_coinbase_key_id": "id", "x402_coinbase_key_secret": "not a key"}


@pytest.fixture
def configure(monkeypatch):
    def set_only(**settings):
        for name in [name for name in os.environ if name.startswith("BACKCHANNEL_")]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(f"BACKCHANNEL_{name.upper()}", str(value))

    return set_only


@given(st.integers(1, 10**15 - 1))
def test_amounts_are_printed_and_read_exactly(amount):
    assert parse_usdc(format_usdc(amount)) == amount


@pytest.mark.parametrize("text", ["", ".", "0", "-1", "1e3", "nan", "0.0000001", "1,5", "1000000000", "٣"])
def test_a_bad_amount_is_refused(text):
    with pytest.raises(InvalidInput, match="An amount of USDC"):
        parse_usdc(text)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (STRIPE | {"stripe_webhook_secret": ""}, "half configured: it also needs BACKCHANNEL_STRIPE_WEBHOOK_SECRET"),
        (STRIPE | {"stripe_key": "pk_test_x"}, "BACKCHANNEL_STRIPE_KEY must start with sk_ or rk_"),
        (STRIPE | {"stripe_meter": "queries"}, "needs BACKCHANNEL_STRIPE_PRICE"),
        ({"stripe_meter": "queries", "stripe_price": "price_x"}, "needs BACKCHANNEL_STRIPE_KEY and"),
        (X402 | {"x402_facilitator_url": ""}, "needs BACKCHANNEL_X402_FACILITATOR_URL"),
        (X402 | {"x402_network": "base"}, "BACKCHANNEL_X402_NETWORK must be one of eip155:8453, "),
        (X402 | {"x402_network": "solana:mainnet"}, "BACKCHANNEL_X402_NETWORK must be one of solana:"),
        (X402 | {"x402_network": SOLANA}, "PAY_TO is not an address"),
        (X402 | {"x402_pay_to": PAYEES[SOLANA]}, "PAY_TO is not an address"),
        (X402 | {"x402_pay_to": "0x036CbD53842c5426634e7929541eC2318f3dCF7f"}, "mistyped"),
        (X402 | {"x402_coinbase_key_id": "id"}, "needs BACKCHANNEL_X402_COINBASE_KEY_SECRET"),
        (X402 | COINBASE, "BACKCHANNEL_X402_COINBASE_KEY_SECRET must be"),
    ],
)
def test_invalid_settings_are_named_in_the_error(configure, settings, cause):
    configure(billing="on", **settings)
    with pytest.raises(InvalidInput, match=cause):
        check_billing(Settings.load())


def test_invalid_settings_stop_the_server_with_one_line_before_any_worker_starts(tmp_path):
    settings = X402 | {"billing": "on", "x402_network": SOLANA, "data_dir": tmp_path}
    process = run_command("serve", "--port", 0, "--workers", 2, check=False, **settings)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert "BACKCHANNEL_X402_PAY_TO" in process.stderr


def test_only_stripe_and_x402_need_the_payments_extra():
    program = f"""
import sys
sys.modules.update(stripe=None, x402=None)
from backchannel.app import create_app
from backchannel.settings import Settings
for settings in ({STRIPE | X402}, {{"billing": True}}, {STRIPE | {"billing": True}}, {X402 | {"billing": True}}):
    try:
        print(bool(create_app(Settings(**settings), "dbname=unused")))
    except Exception as error:
        print("payments extra" in str(error) and "needs the extra")
"""
    process = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert process.stdout.splitlines() == ["True", "True", "needs the extra", "needs the extra"], process.stderr


def test_a_token_with_18_decimals_and_permit2_is_priced_and_read(facilitator, wallet, monkeypatch):
    network = "eip155:4326"
    kinds = {"kinds": [{"x402Version": 2, "scheme": "exact", "network": network}]}
    monkeypatch.setitem(facilitator.interceptors, "/supported", lambda handler: (200, kinds))

    async def offer_and_read():
        client = Facilitator(X402Config(facilitator.url, network, PAYEES[BASE], KEY))
        challenge = await client.challenge(PRICE, "mcp://tool/x", "", "")
        payment = wallet.sign(challenge)
        first, authorization = await client.parse_payment(payment, PRICE), payment["payload"]["permit2Authorization"]
        authorization["nonce"] = hex(int(authorization["nonce"]))
        second = await client.parse_payment(payment, PRICE)
        await client.close()
        return challenge["accepts"][0]["amount"], first.fingerprint == second.fingerprint

    assert in_thread(offer_and_read()) == (str(10**16), True)


def test_billing_data_survives_a_restore_and_doctor_finds_discrepancies(customer, new_database, tmp_path):
    def run(*arguments, **settings):
        return command(*arguments, **customer.server.settings | settings).output

    deliver(customer.project, Sale.to(customer.project, 100).checkout())
    customer.ask(SUMMARY)
    name, copy = customer.project.name, {"database_url": new_database(), "data_dir": tmp_path}
    run("backup", tmp_path / "backup")
    run("restore", tmp_path / "backup", "--yes", **copy)
    assert run("credits", "balance", "--project", name, **copy) == "0.99\n"

    def doctor(**settings):
        return " ".join(run("doctor", **copy | settings).split())

    findings = doctor()
    assert "takes: credits, card, x402" in findings
    assert "The books balance" in findings
    assert "queries are free" in doctor(billing="off")
    with psycopg.connect(copy["database_url"]) as connection:
        connection.execute("DELETE FROM credit_ledger WHERE project_id = %s AND kind = 'charge'", [customer.project.id])
        connection.execute("UPDATE stripe_purchases SET refunded = 1 WHERE project_id = %s", [customer.project.id])
        connection.execute(
            "INSERT INTO meter_outbox (project_id, id, customer, amount) VALUES (%s, gen_random_uuid(), 'cus', 1)",
            [customer.project.id],
        )
        connection.execute(
            "INSERT INTO x402_payments (fingerprint, digest, state, call_id, amount)"
            " VALUES ('unlogged', '', 'settled', gen_random_uuid(), 1)"
        )
    findings = doctor(x402_network="eip155:1")
    assert "takes no version 2 exact payments on eip155:1" in findings
    for tables in ("balance and ledger", "ledger and usage log", "ledger and purchases", "meter outbox and usage log"):
        assert f"The {tables} of the project {name} disagree" in findings
    assert "The x402 payments and usage log disagree" in findings
