from datetime import timedelta
from typing import NamedTuple

from domain.billing.money import format_usdc


class Tier(NamedTuple):
    number: int
    # In micro-USDC.
    base_price: int
    cache_lifetime: timedelta
    # Whether newly synced ratings invalidate a cached answer. A change to the agent's history always does.
    invalidated_by_ratings: bool

    @property
    def cached_price(self) -> int:
        return self.base_price * 30 // 100

    @property
    def price_tag(self) -> str:
        return f"{format_usdc(self.base_price)} USDC"


RAW = Tier(0, 1_000, timedelta(minutes=5), invalidated_by_ratings=True)
AGGREGATED = Tier(1, 10_000, timedelta(hours=1), invalidated_by_ratings=True)
ANALYSIS = Tier(2, 50_000, timedelta(hours=6), invalidated_by_ratings=False)
NARRATED = Tier(3, 200_000, timedelta(hours=24), invalidated_by_ratings=False)
