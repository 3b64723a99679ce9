"""The parts of x402 that differ between EVM networks and Solana."""

import re
from typing import TYPE_CHECKING, Any

from domain.billing.config import X402Config
from domain.billing.x402 import Json, PaymentRefused
from domain.common.errors import InvalidInput
from providers.recursion_limit import keep_recursion_limit

if TYPE_CHECKING:
    from x402.interfaces import SchemeNetworkServer

_EVM_ADDRESS = re.compile(r"0x[0-9a-fA-F]{40}")
_EVM_NONCE = re.compile(r"0x[0-9a-fA-F]{1,64}|0|[1-9][0-9]{0,77}")
_EVM_AUTHORIZATIONS = ("authorization", "permit2Authorization")


def scheme_for(config: X402Config) -> "SchemeNetworkServer":
    """Return the network's scheme. Reject a network with no default dollar token, and an invalid payee address."""
    scheme: Any
    if config.is_solana:
        from x402.mechanisms.svm.default_assets import DEFAULT_ASSETS as SOLANA_NETWORKS
        from x402.mechanisms.svm.exact.server import ExactSvmScheme

        networks, scheme, is_address = list(SOLANA_NETWORKS), ExactSvmScheme(), _is_solana_address
    else:
        with keep_recursion_limit():
            from x402.mechanisms.evm.default_assets import DEFAULT_ASSETS as EVM_NETWORKS
            from x402.mechanisms.evm.exact.server import ExactEvmScheme

        networks, scheme, is_address = list(EVM_NETWORKS), ExactEvmScheme(), _is_evm_address  # type: ignore[no-untyped-call]
    if config.network not in networks:
        others = "" if config.is_solana else ", or a Solana network as solana:…"
        raise InvalidInput(f"BACKCHANNEL_X402_NETWORK must be one of {', '.join(networks)}{others}.")
    if not is_address(config.pay_to):
        raise InvalidInput(
            f"BACKCHANNEL_X402_PAY_TO is not an address on {config.network}, or has a mistyped character."
        )
    return scheme  # type: ignore[no-any-return]


def fingerprint(config: X402Config, signed: Json) -> str:
    """Identify the transfer that the chain accepts only once. One transfer can have many valid signatures."""
    return f"{config.network}/{_solana_message(signed) if config.is_solana else _evm_nonce(signed)}"


def _evm_nonce(signed: Json) -> str:
    # With two kinds of authorization in one payload, a facilitator might spend the one that was not recorded.
    kinds = [kind for kind in _EVM_AUTHORIZATIONS if kind in signed]
    match signed[kinds[0]] if len(kinds) == 1 else None:
        case {"from": str(payer), "nonce": str(nonce)} if _EVM_ADDRESS.fullmatch(payer) and _EVM_NONCE.fullmatch(nonce):
            if kinds == ["permit2Authorization"]:
                return f"{payer.lower()}/permit2/{int(nonce, 0)}"
            if nonce.startswith("0x"):
                return f"{payer.lower()}/{int(nonce, 16):#066x}"
    raise PaymentRefused("its payload must hold one authorization, with an address as from, and a nonce")


def _solana_message(signed: Json) -> str:
    from x402.mechanisms.svm.types import ExactSvmPayload
    from x402.mechanisms.svm.utils import decode_transaction_from_payload, transaction_message_hash

    try:
        return transaction_message_hash(decode_transaction_from_payload(ExactSvmPayload.from_dict(signed)))
    except ValueError:
        raise PaymentRefused("its payload must hold a Solana transaction in base64") from None


def _is_evm_address(address: str) -> bool:
    from x402.mechanisms.evm.utils import normalize_address

    if not _EVM_ADDRESS.fullmatch(address) or not int(address, 16):
        return False
    # Mixed case is a checksum.
    return address[2:] in (address[2:].lower(), address[2:].upper()) or address == normalize_address(address)


def _is_solana_address(address: str) -> bool:
    from solders.pubkey import Pubkey

    try:
        Pubkey.from_string(address)
    except ValueError:
        return False
    return True
