from dataclasses import dataclass, field
from typing import Literal

Provider = Literal["anthropic", "openai"]


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """The language model that writes tier 3's prose, and that the judge asks."""

    provider: Provider
    name: str
    url: str | None
    key: str | None = field(repr=False)
    # The timeout is in seconds, and includes retries.
    timeout: float


@dataclass(frozen=True, slots=True)
class Judge:
    model: ModelChoice
    # The most questions that the whole server may ask in a UTC day.
    daily_limit: int
