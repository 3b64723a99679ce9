"""Parse and format decimal amounts of USDC."""

import re

from domain.common.errors import InvalidInput

USDC = 1_000_000
# Stripe charges US dollars, and a dollar buys one USDC of credit.
CENT = USDC // 100

_DECIMALS = 6
_AMOUNT = re.compile(rf"([0-9]{{0,9}})(?:\.([0-9]{{0,{_DECIMALS}}})0*)?")


def parse_usdc(text: str) -> int:
    match = _AMOUNT.fullmatch(text.strip())
    amount = int(match[1] + (match[2] or "").ljust(_DECIMALS, "0")) if match else 0
    if not amount:
        raise InvalidInput(
            f"An amount of USDC is above 0 and below a billion, with {_DECIMALS} decimals at most, such as 2.50.",
            "amount",
        )
    return amount


def format_usdc(amount: int) -> str:
    """Format the amount without rounding, and with at least two decimals."""
    whole, fraction = divmod(abs(amount), USDC)
    decimals = f"{fraction:0{_DECIMALS}}".rstrip("0").ljust(2, "0")
    return f"{'-' if amount < 0 else ''}{whole}.{decimals}"
