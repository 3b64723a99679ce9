"""Visitors' messages for the demo."""

from datetime import UTC, datetime, timedelta

from db import messages
from db.access import projects
from domain.common.identifiers import new_id
from domain.messages import MessageInput
from resolvers.context import Context

# Hours ago, topic, reply address, text.
_MESSAGES = [
    (170, "Thanks", None, "The dividend calendar saved me an afternoon at tax time. Please keep it as plain as it is."),
    (
        96,
        "Feature request",
        "treasurer@example.org",
        "Could get_performance take a benchmark? Our club compares itself with an index every quarter, and today "
        "my assistant has to fetch both series and line them up.",
    ),
    (
        51,
        "Documentation",
        "dev@example.com",
        "The reference says that amounts are in the portfolio's currency, but list_trades gives them in the "
        "exchange's.\n\nWhich of the two is meant to change?",
    ),
    (20, "Rate limits", "ops@example.net", "We refresh 400 holdings at market open. Is there a batch call for quotes?"),
    (3, None, None, "Since yesterday my holdings show twice the shares that I own after a split. Is that known?"),
]


async def seed_messages(ctx: Context) -> None:
    project_id, now = ctx.require().project_id, datetime.now(UTC)
    async with ctx.db.transaction() as session:
        # The lock stops servers that start together from each adding the messages.
        await projects.lock_keys(session, project_id)
        if await messages.count_messages(session, project_id):
            return
        for hours, topic, email, text in _MESSAGES:
            message = MessageInput(message=text, topic=topic, email=email)
            messages.add_message(session, project_id, new_id(), message, now - timedelta(hours=hours))
