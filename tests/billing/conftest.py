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
def shop(new_database, tmp_path_factory, stripe, facilitator):
    """Two workers that take every way to pay."""
    settings = {"billing": "on", "x402_rate_limit": 0, **stripe.settings, **facilitator.settings(BASE)}
    server = Server(tmp_path_factory.mktemp("shop"), "--workers", 2, database_url=new_database(), **settings)
    yield server.start()
    server.stop()


@pytest.fixture
def customer(shop, new_project, facilitator):
    """Whatever the test does, the books must balance afterwards."""
    yield Customer(new_project(shop))
    facilitator.meddling.clear()
    assert audit(shop).discrepancies == []
    assert "unexpected error" not in shop.log


@pytest.fixture
def wallet():
    return Wallet()
