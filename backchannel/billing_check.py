"""The checks of the billing settings that need the payment packages, which are too slow to load for every command."""

from importlib.util import find_spec

from backchannel.settings import Settings
from domain.common.errors import InvalidInput
from providers.payments.x402_networks import scheme_for


def check_billing(settings: Settings) -> None:
    if (terms := settings.policy().billing) is None:
        return
    try:
        if terms.stripe and find_spec("stripe") is None:
            raise ModuleNotFoundError(name="stripe")
        if terms.x402:
            scheme_for(terms.x402)
    except ImportError as error:
        need = f"The billing settings need the package {error.name or 'x402'}."
        raise InvalidInput(f"{need} Install Backchannel with its payments extra.") from None
