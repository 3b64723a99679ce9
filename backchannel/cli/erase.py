"""`backchannel erase`."""

from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.local import with_services
from backchannel.settings import Settings
from domain.common.errors import InvalidInput

if TYPE_CHECKING:
    from resolvers.context import Services


def erase(
    user_id: Annotated[str | None, typer.Option(metavar="ID", help="The user id that was sent with reports.")] = None,
    text: Annotated[str | None, typer.Option(help="A name, an address or a number, as whole words.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Only this project. By default, all.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what would go, and change nothing.")] = False,
) -> None:
    """Erase a person's reports, calls and messages, and their name in notes. It cannot be undone."""
    from backchannel.storage import require_database
    from domain.access.keys import DEFAULT_PROJECT
    from domain.privacy.erasure import ErasureRequest
    from resolvers.access.projects import list_projects, operator_context
    from resolvers.privacy.erasure import erase_data, remember_for_all_projects

    request = ErasureRequest.parse({"user_id": user_id, "text": text, "dry_run": dry_run})
    if bool(request.user_id) == bool(request.text):
        raise InvalidInput("Give either --user-id or --text.")
    require_database(Settings.load())

    async def run(services: "Services") -> None:
        if project is None and not dry_run:
            await remember_for_all_projects(await operator_context(services, DEFAULT_PROJECT), request)
        for name in [project] if project is not None else [each.name for each in await list_projects(services)]:
            erased = await erase_data(await operator_context(services, name), request)
            counts = ", ".join(f"{kind}: {count}" for kind, count in erased if count)
            print(f"{name}: {'would erase' if dry_run else 'erased'} {counts or 'nothing'}", flush=True)

    with_services(run)
