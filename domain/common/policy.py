from dataclasses import dataclass

from domain.access.sign_on import SignOnConfig
from domain.billing.config import BillingConfig
from domain.common.model_choice import Judge, ModelChoice

VERSION = "0.3.0"


@dataclass(frozen=True, slots=True)
class Policy:
    """The settings that resolvers and interfaces use."""

    public_url: str = ""
    visitor_projects: frozenset[str] = frozenset()
    # Each key may make this many requests a minute. 0 means no limit.
    rate_limit: int = 0
    redact: bool = True
    ask_first: bool = False
    retention_days: int | None = None
    call_retention_days: int = 7
    sign_on: SignOnConfig | None = None
    demo: bool = False
    # This chain is chosen when an agent id exists on several.
    default_chain: int | None = None
    model: ModelChoice | None = None
    # This is None unless the owner has let the model decide suggested merges.
    judge: Judge | None = None
    # This is None when billing is off.
    billing: BillingConfig | None = None
