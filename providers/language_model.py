"""A language model, through Anthropic's SDK or any OpenAI-compatible endpoint."""

import asyncio
import importlib
import logging
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from domain.errors import LlmError

logger = logging.getLogger("backchannel")

Provider = Literal["anthropic", "openai"]

_MAX_TOKENS = 1024
_RETRIES = 1
# Given no key, the SDKs would look for one in the environment, and send it to whichever server the URL names.
_NO_KEY = "none"


class Completion(BaseModel):
    """Validated, because the SDKs pass on whatever a server sends."""

    text: str
    model: str
    tokens: int
    is_cut_short: bool


@dataclass(frozen=True)
class LanguageModel:
    provider: Provider
    name: str
    url: str | None
    key: str | None = field(repr=False)
    # In seconds, retries included.
    timeout: float

    async def complete(self, instructions: str, prompt: str) -> Completion:
        try:
            # The import takes seconds, during which other requests should be served.
            await asyncio.to_thread(importlib.import_module, self.provider)
        except ImportError:
            raise LlmError(f"The server lacks the {self.provider} package, which its llm extra installs.") from None
        ask = self._ask_anthropic if self.provider == "anthropic" else self._ask_openai
        try:
            async with asyncio.timeout(self.timeout):
                return await ask(instructions, prompt)
        except TimeoutError:
            raise LlmError(f"The language model did not answer within {self.timeout:g} seconds.") from None
        except Exception as error:
            # A junk reply can raise nearly anything. The provider's words may quote the key, so callers get none.
            logger.warning("the language model failed: %s: %.300s", type(error).__name__, error)
            raise LlmError(f"The language model {_failure(error)}.") from None

    async def _ask_anthropic(self, instructions: str, prompt: str) -> Completion:
        from anthropic import AsyncAnthropic

        async with AsyncAnthropic(api_key=self.key or _NO_KEY, base_url=self.url, max_retries=_RETRIES) as client:
            reply = await client.messages.create(
                model=self.name,
                max_tokens=_MAX_TOKENS,
                system=instructions,
                messages=[{"role": "user", "content": prompt}],
            )
        texts = [block.text for block in reply.content if block.type == "text"]
        return Completion(
            text="" if reply.stop_reason == "refusal" else "".join(texts),
            model=reply.model or self.name,
            tokens=reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else 0,
            is_cut_short=reply.stop_reason == "max_tokens",
        )

    async def _ask_openai(self, instructions: str, prompt: str) -> Completion:
        from openai import AsyncOpenAI, omit

        # OpenAI's newer models refuse the older name of the limit, and many other servers know only that one.
        is_openai = self.url is None
        async with AsyncOpenAI(api_key=self.key or _NO_KEY, base_url=self.url, max_retries=_RETRIES) as client:
            reply = await client.chat.completions.create(
                model=self.name,
                max_completion_tokens=_MAX_TOKENS if is_openai else omit,
                max_tokens=omit if is_openai else _MAX_TOKENS,
                messages=[{"role": "system", "content": instructions}, {"role": "user", "content": prompt}],
            )
        choice = reply.choices[0]
        return Completion(
            text=choice.message.content or "",
            model=reply.model or self.name,
            tokens=reply.usage.total_tokens if reply.usage else 0,
            is_cut_short=choice.finish_reason == "length",
        )


def _failure(error: Exception) -> str:
    if status := getattr(error, "status_code", None):
        return f"answered with HTTP status {status}"
    # Each SDK has its own class of this name.
    if any(kind.__name__ == "APIConnectionError" for kind in type(error).__mro__):
        return "could not be reached"
    return "sent a reply that could not be read"
