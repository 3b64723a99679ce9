from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project, with_services
from backchannel.cli.terminal import print_table
from domain.access.keys import DEFAULT_PROJECT, KeyCreation, Revocation, Scope, digest_of
from domain.common.errors import NotFound

if TYPE_CHECKING:
    from resolvers.context import Services

app = typer.Typer(help="Keys. Each belongs to one project and has scopes.", no_args_is_help=True)

RateLimitOption = Annotated[str | None, typer.Option(metavar="N", help="Requests a minute, or none for the server's.")]
AlertLimitOption = Annotated[str | None, typer.Option(metavar="N", help="New issues a day that may alert, or none.")]
EnvironmentOption = Annotated[str | None, typer.Option(metavar="NAME", help="For what it sends without one, or none.")]


@app.command()
def create(
    scope: Annotated[list[str], typer.Option(help=f"One of {', '.join(Scope)}. Repeat it for several.")],
    project: ProjectOption = DEFAULT_PROJECT,
    name: Annotated[str | None, typer.Option(help="Shown in histories. By default, the scopes.")] = None,
    rate_limit: RateLimitOption = None,
    daily_alert_limit: AlertLimitOption = None,
    environment: EnvironmentOption = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from resolvers.access.keys import create_key

    settings = _given(rate_limit=rate_limit, daily_alert_limit=daily_alert_limit, environment=environment)
    request = KeyCreation.parse({"name": name or "+".join(scope), "scopes": ",".join(scope), **settings})
    print(run_in_project(project, lambda ctx: create_key(ctx, request)).secret)


@app.command("list")
def list_all(project: ProjectOption = DEFAULT_PROJECT) -> None:
    """List a project's active keys and OAuth grants."""
    from resolvers.access.keys import list_keys

    rows = (
        [
            key.id,
            ",".join(key.scopes),
            key.created_at.date(),
            key.name,
            f"{key.created_by or '-'}{' (left: review)' if key.needs_review else ''}",
            key.environment or "-",
        ]
        for key in run_in_project(project, list_keys)
    )
    print_table(["ID", "SCOPES", "CREATED", "NAME", "BY", "ENVIRONMENT"], rows)


@app.command()
def update(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `key list` shows it.")],
    project: ProjectOption = DEFAULT_PROJECT,
    rate_limit: RateLimitOption = None,
    daily_alert_limit: AlertLimitOption = None,
    environment: EnvironmentOption = None,
) -> None:
    """Change a key's limits or environment, and print them."""
    from resolvers.access.keys import update_key

    settings = _given(rate_limit=rate_limit, daily_alert_limit=daily_alert_limit, environment=environment)
    key = run_in_project(project, lambda ctx: update_key.perform(ctx, {"id": key_id, **settings}))
    row = ["none" if each is None else each for each in (key.rate_limit, key.daily_alert_limit, key.environment)]
    print_table(["RATE_LIMIT", "DAILY_ALERT_LIMIT", "ENVIRONMENT", "NAME"], [[*row, key.name]])


def _given(**options: str | None) -> dict[str, str | None]:
    return {name: None if value.lower() == "none" else value for name, value in options.items() if value is not None}


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `key list` shows it, or the key itself.")],
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Look in this project only.")] = None,
    descendants: Annotated[bool, typer.Option("--descendants", help="Also the keys that it made, and theirs.")] = False,
) -> None:
    """Revoke a key, with its OAuth grants, or one grant. Every server stops accepting it within 5 seconds."""
    from resolvers.access.keys import revoke_key
    from resolvers.access.projects import list_projects, operator_context

    async def revoke_in_any_project(services: "Services") -> None:
        caller = await services.key_cache.look_up(digest_of(key_id))
        for name in [project] if project else [found.name for found in await list_projects(services)]:
            if await revoke_key(
                await operator_context(services, name),
                Revocation(id=str(caller.key.id) if caller else key_id, descendants=descendants),
            ):
                return print(f"Revoked the key, in the project {name}.")
        raise NotFound("No key in force has this id. See: backchannel key list")

    with_services(revoke_in_any_project)
