from typing import Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project, with_services
from backchannel.cli.terminal import print_table
from domain.access.keys import DEFAULT_PROJECT, ProjectUpdate
from domain.issues.repository import RepositoryKind, RepositoryRequest

app = typer.Typer(help="Projects. Each has its own keys, reports and messages.", no_args_is_help=True)


@app.command()
def create(name: Annotated[str, typer.Argument(help="Letters, digits, dots, hyphens and underscores.")]) -> None:
    """Make a project."""
    from resolvers.access.projects import create_project

    with_services(lambda services: create_project(services, name))
    print(f"Made the project {name}. Give it a key with: backchannel key create --project {name} --scope submit")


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
