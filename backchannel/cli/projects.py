import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project, with_services
from backchannel.cli.terminal import print_table
from domain.access.keys import DEFAULT_PROJECT, ProjectUpdate
from domain.issues.repository import RepositoryKind, RepositoryRequest

if TYPE_CHECKING:
    from resolvers.context import Context

app = typer.Typer(help="Projects. Each has its own keys, reports and messages.", no_args_is_help=True)


@app.command()
def create(name: Annotated[str, typer.Argument(help="Letters, digits, dots, hyphens and underscores.")]) -> None:
    """Make a project, unless it exists."""
    from resolvers.access.project_management import create_project

    run_in_project(DEFAULT_PROJECT, lambda ctx: create_project.perform(ctx, {"name": name}))
    print(f"The project {name} is ready. Give it a key with: backchannel key create --project {name} --scope submit")


@app.command()
def rename(
    name: Annotated[str, typer.Argument(help="Its present name.")],
    to: Annotated[str, typer.Argument(help="Its new name.")],
) -> None:
    """Rename a project. Its keys go on working."""
    from resolvers.access.project_management import rename_project

    run_in_project(DEFAULT_PROJECT, lambda ctx: rename_project.perform(ctx, {"name": name, "to": to}))
    print(f"The project is now named {to}.")


@app.command()
def delete(
    name: Annotated[str, typer.Argument(help="The project.")],
    confirm: Annotated[str, typer.Option(metavar="NAME", help="Its name again, since this cannot be undone.")],
) -> None:
    """Delete a project with all its data. If this is interrupted, the server finishes it."""
    from resolvers.access.project_management import delete_project
    from resolvers.access.purging import GRACE, purge_deleted_projects

    async def delete_and_purge(ctx: "Context") -> bool:
        if is_deleted := await delete_project.perform(ctx, {"name": name, "confirm": confirm}):
            await asyncio.sleep(GRACE.total_seconds())
        await purge_deleted_projects(ctx.services)
        return is_deleted

    print("Deleted." if run_in_project(DEFAULT_PROJECT, delete_and_purge) else f"There is no project named {name}.")


@app.command("list")
def list_all() -> None:
    """List the projects."""
    from resolvers.access.projects import list_projects

    projects = with_services(list_projects)
    print_table(["NAME", "CREATED"], ([project.name, project.created_at.date()] for project in projects))


@app.command()
def update(
    scrub: Annotated[bool | None, typer.Option(help="Whether to scrub personal data from what arrives.")] = None,
    retention_days: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="How long reports are kept. 0 goes back to the setting.")
    ] = None,
    project: ProjectOption = DEFAULT_PROJECT,
) -> None:
    """Change a project's scrubbing or retention, and show both."""
    from resolvers.privacy.settings import update_project

    retention = {} if retention_days is None else {"retention_days": retention_days or None}
    request = ProjectUpdate.parse({"scrub_personal_data": scrub, **retention})
    saved = run_in_project(project, lambda ctx: update_project(ctx, request))
    kept = f"{saved.retention_days} days" if saved.retention_days else "as BACKCHANNEL_RETENTION_DAYS says"
    print(f"Scrubbing: {'on' if saved.scrub_personal_data else 'off'}. Retention: {kept}.")


@app.command()
def repository(
    url: Annotated[str | None, typer.Argument(help="Its address. Empty text clears it.")] = None,
    kind: Annotated[
        RepositoryKind | None, typer.Option(case_sensitive=False, help="Needed unless the host's name says it.")
    ] = None,
    project: ProjectOption = DEFAULT_PROJECT,
) -> None:
    """Show or set the GitHub or GitLab repository in which the project's issues are filed."""
    from resolvers.issues.repository import get_repository, set_repository

    request = RepositoryRequest.parse({"url": url, "kind": kind})
    found = run_in_project(project, get_repository if url is None else lambda ctx: set_repository(ctx, request))
    print(f"{found.url} ({found.service})" if found else "No repository is set.")
