import pytest

from tests.billing.customers import Customer, audit
from tests.billing.facilitator import BASE, FacilitatorStandIn, Wallet
from tests.billing.stripe_stand_in import StripeStandIn
from tests.support.servers import Server


@pytest.fixture(scope="session")
def stripe():
    with StripeStandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def facilitator():
    with FacilitatorStandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def billing_server(new_database, migrated, tmp_path_factory, stripe, facilitator):
    """A server with two workers and every payment method enabled."""
    settings = {"billing": "on", "x402_rate_limit": 0, **stripe.settings, **facilitator.settings(BASE)}
    url = new_database(migrated)
    server = Server(tmp_path_factory.mktemp("billing_server"), "--workers", 2, database_url=url, **settings)
    yield server.start()
    server.stop()


@pytest.fixture
def customer(billing_server, new_project, facilitator):
    """A new project. After each test, the billing audit must find no discrepancy."""
    yield Customer(new_project(billing_server))
    facilitator.interceptors.clear()
    assert audit(billing_server).discrepancies == []
    assert "unexpected error" not in billing_server.log


@pytest.fixture
def wallet():
    return Wallet()
