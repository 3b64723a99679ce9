"""Has a language model write the one passage of prose in a tier 3 answer."""

from typing import NamedTuple, TypeVar

from domain.common.model_choice import ModelChoice
from domain.reputation.prose import INSTRUCTIONS, grounded, prompt_for
from domain.reputation.results import Answer, Result
from providers.language_model import complete

R = TypeVar("R", bound=Answer)


class Passage(NamedTuple):
    """Where the prose is in an answer, as `answer.section.field`, and what it should say."""

    section: str
    field: str
    task: str


async def narrate(model: ModelChoice, passage: Passage, answer: R) -> R:
    """The model is shown the whole answer, with the template's prose as a draft."""
    reply = await complete(model, INSTRUCTIONS, prompt_for(passage.task, answer))
    prose = grounded(reply.text, answer, is_cut_short=reply.is_cut_short)
    section: Result = getattr(answer, passage.section)
    written = {passage.section: section.model_copy(update={passage.field: prose})}
    return answer.model_copy(update=written | {"model_used": reply.model, "tokens_used": reply.tokens})
