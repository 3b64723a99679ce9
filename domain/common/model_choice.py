import re
from dataclasses import dataclass, field
from typing import Literal

Provider = Literal["anthropic", "openai"]

# Reasoning counts against the limit. Some models that do not reason refuse a higher one.
DEFAULT_MAX_TOKENS = 4096
_REASONING = re.compile(r"<think>.*?(</think>|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """The language model that writes tier 3's prose, and that the judge asks."""

    provider: Provider
    name: str
    url: str | None
    key: str | None = field(repr=False)
    # The timeout is in seconds, and includes retries.
    timeout: float
    max_tokens: int = DEFAULT_MAX_TOKENS


@dataclass(frozen=True, slots=True)
class Judge:
    model: ModelChoice
    # The most questions that the whole server may ask in a UTC day.
    daily_limit: int


def without_reasoning(reply: str) -> str:
    """Remove the reasoning that open models put in their reply's text."""
    return _REASONING.sub("", reply)
