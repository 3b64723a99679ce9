from typing import Annotated

import typer

from backchannel.cli.local import with_services
from backchannel.cli.terminal import print_table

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
