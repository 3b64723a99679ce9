from dataclasses import dataclass

from domain.billing.config import BillingTerms
from domain.common.model_choice import ModelChoice

VERSION = "0.1.0"


@dataclass(frozen=True, slots=True)
class Policy:
    """The operator's choices that resolvers and doors act on."""

    public_url: str = ""
    visitor_projects: frozenset[str] = frozenset()
    # Requests a minute for each key; 0 for no limit.
    rate_limit: int = 0
    redact: bool = True
    ask_first: bool = False
    retention_days: int | None = None
    demo: bool = False
    # The chain meant when several have an agent with the id asked about.
    default_chain: int | None = None
    model: ModelChoice | None = None
    # None while queries are free.
    billing: BillingTerms | None = None
