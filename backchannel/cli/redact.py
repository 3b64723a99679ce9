"""`backchannel redact`."""

from collections import Counter
from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.local import with_services
from backchannel.cli.progress import meter
from backchannel.settings import Settings

if TYPE_CHECKING:
    from resolvers.context import Context, Services


def redact(
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project. By default, all.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would change, and change nothing.")] = False,
) -> None:
    """Remove credentials and personal data from what is already stored, by today's rules. It cannot be undone."""
    from backchannel.storage import require_database
    from resolvers.access.projects import list_projects, operator_context

    require_database(Settings.load())

    async def run(services: "Services") -> None:
        for name in [project] if project is not None else [each.name for each in await list_projects(services)]:
            changed = await _redact_project(await operator_context(services, name), dry_run)
            counts = ", ".join(f"{kind}: {count}" for kind, count in changed.items() if count)
            print(f"{name}: {'would redact' if dry_run else 'redacted'} {counts or 'nothing'}")

    with_services(run)


async def _redact_project(ctx: "Context", dry_run: bool) -> Counter[str]:
    from domain.feedback.filters import EVERYTHING
    from resolvers.feedback.summary import get_feedback_summary
    from resolvers.privacy.redaction import redact_stored

    total = (await get_feedback_summary(ctx, EVERYTHING)).total
    read, changed = Counter[str](), Counter[str]()
    with meter() as progress:
        async with aclosing(redact_stored(ctx, dry_run=dry_run)) as steps:
            async for step in steps:
                read[step.kind] += step.read
                changed[step.kind] += step.changed
                progress.show(min(read["reports"] / max(total, 1), 1), f"{read[step.kind]:,} {step.kind} read")
    return changed
