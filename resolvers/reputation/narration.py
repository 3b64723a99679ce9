"""Uses a language model to write the prose field of a tier 3 answer."""

from typing import NamedTuple

from domain.common.model_choice import ModelChoice
from domain.reputation.prose import INSTRUCTIONS, grounded, prompt_for
from domain.reputation.results import Result
from providers.language_model import complete
from resolvers.reputation.request import R


class ProseField(NamedTuple):
    """The location of the prose, as `answer.section.field`, and the instruction for writing it."""

    section: str
    field: str
    task: str


async def narrate(model: ModelChoice, prose_field: ProseField, answer: R) -> R:
    """Show the model the whole answer, with the template's prose as a draft, and substitute its reply."""
    reply = await complete(model, INSTRUCTIONS, prompt_for(prose_field.task, answer))
    prose = grounded(reply.text, answer, is_truncated=reply.is_truncated)
    section: Result = getattr(answer, prose_field.section)
    written = {prose_field.section: section.model_copy(update={prose_field.field: prose})}
    return answer.model_copy(update=written | {"model_used": reply.model, "tokens_used": reply.tokens})
