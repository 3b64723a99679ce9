"""Validate the billing settings that need the payment SDKs, which are too slow to import for every command."""

from importlib.util import find_spec

from backchannel.settings import Settings
from domain.common.errors import InvalidInput
from providers.payments.x402_auth import auth_headers
from providers.payments.x402_networks import scheme_for


def check_billing(settings: Settings) -> None:
    if (config := settings.policy().billing) is None:
        return
    try:
        if config.stripe and find_spec("stripe") is None:
            raise ModuleNotFoundError(name="stripe")
        if config.x402:
            scheme_for(config.x402)
            auth_headers(config.x402)
    except ImportError as error:
        need = f"The billing settings need the package {error.name or 'x402'}."
        extra = "coinbase" if error.name == "cdp" else "payments"
        raise InvalidInput(f"{need} Install Backchannel with its {extra} extra.") from None
