"""A language model, through Anthropic's SDK or any OpenAI-compatible endpoint."""

import asyncio
import importlib
import logging
from functools import partial

from pydantic import BaseModel

from domain.common.errors import LlmError
from domain.common.model_choice import ModelChoice, without_reasoning

logger = logging.getLogger("backchannel")

_RETRIES = 1
# Given no key, the SDKs would look for one in the environment, and send it to whichever server the URL names.
_NO_KEY = "none"


class Completion(BaseModel):
    """A model's reply. It is validated because the SDKs pass on whatever a server sends."""

    text: str
    model: str
    tokens: int
    is_truncated: bool


async def complete(model: ModelChoice, instructions: str, prompt: str) -> Completion:
    try:
        # The import takes seconds, during which other requests should be served.
        sdk = await asyncio.to_thread(importlib.import_module, model.provider)
    except ImportError:
        raise LlmError(f"The server lacks the {model.provider} package, which its llm extra installs.") from None
    ask = _ask_anthropic if model.provider == "anthropic" else _ask_openai
    try:
        async with asyncio.timeout(model.timeout):
            reply = await ask(model, instructions, prompt)
    except TimeoutError:
        raise LlmError(f"The language model did not answer within {model.timeout:g} seconds.") from None
    except Exception as error:
        # A malformed reply can raise almost anything. The error text may quote the key, so it is only logged.
        logger.warning("the language model failed: %s: %.300s", type(error).__name__, error)
        if isinstance(error, sdk.APIStatusError):
            raise LlmError(f"The language model answered with HTTP status {error.status_code}.") from None
        if isinstance(error, sdk.APIConnectionError):
            raise LlmError("The language model could not be reached.") from None
        raise LlmError("The language model sent a reply that could not be read.") from None
    if reply.is_truncated and not without_reasoning(reply.text).strip():
        raise LlmError(
            f"The language model spent all {model.max_tokens:,} output tokens on reasoning, and gave no answer. "
            "The operator can raise BACKCHANNEL_LLM_MAX_TOKENS."
        )
    return reply


async def _ask_anthropic(model: ModelChoice, instructions: str, prompt: str) -> Completion:
    from anthropic import AsyncAnthropic

    async with AsyncAnthropic(api_key=model.key or _NO_KEY, base_url=model.url, max_retries=_RETRIES) as client:
        reply = await client.messages.create(
            model=model.name,
            max_tokens=model.max_tokens,
            # Without a timeout, the SDK refuses a high limit unless the reply is streamed.
            timeout=model.timeout,
            system=instructions,
            messages=[{"role": "user", "content": prompt}],
        )
    texts = [block.text for block in reply.content if block.type == "text"]
    return Completion(
        text="" if reply.stop_reason == "refusal" else "".join(texts),
        model=reply.model or model.name,
        tokens=reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else 0,
        is_truncated=reply.stop_reason == "max_tokens",
    )


async def _ask_openai(model: ModelChoice, instructions: str, prompt: str) -> Completion:
    from openai import APIStatusError, AsyncOpenAI

    async with AsyncOpenAI(api_key=model.key or _NO_KEY, base_url=model.url, max_retries=_RETRIES) as client:
        create = partial(
            client.chat.completions.create,
            model=model.name,
            messages=[{"role": "system", "content": instructions}, {"role": "user", "content": prompt}],
        )
        # Reasoning models refuse the older name of the limit, and some servers know only that one.
        try:
            reply = await create(max_completion_tokens=model.max_tokens)
        except APIStatusError as error:
            if "max_completion_tokens" not in error.message:
                raise
            reply = await create(max_tokens=model.max_tokens)
    choice = reply.choices[0]
    return Completion(
        text=choice.message.content or "",
        model=reply.model or model.name,
        tokens=reply.usage.total_tokens if reply.usage else 0,
        is_truncated=choice.finish_reason == "length",
    )
