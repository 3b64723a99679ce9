from typing import Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project
from backchannel.cli.remote import server_url
from backchannel.cli.terminal import print_table
from backchannel.settings import Settings
from domain.access.keys import DEFAULT_PROJECT
from domain.access.people import OneTimeLink, Role
from domain.common.errors import NotFound

app = typer.Typer(help="People. Each has an account, and a role in each of their projects.", no_args_is_help=True)

Email = Annotated[str, typer.Argument(help="The person's e-mail address.")]


@app.command()
def invite(
    email: Email,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What they may do in the project.")],
    project: ProjectOption = DEFAULT_PROJECT,
) -> None:
    """Print a one-time link with which a person joins a project."""
    from resolvers.access.members import invite_member

    _print_link(run_in_project(project, lambda ctx: invite_member.perform(ctx, {"email": email, "role": role})))


@app.command("list")
def list_all() -> None:
    """List the accounts, with their roles."""
    from resolvers.access.people import list_people

    rows = (
        [
            person.email,
            person.created_at.date(),
            ", ".join(f"{each.project}: {each.role}" for each in person.memberships),
        ]
        for person in run_in_project(DEFAULT_PROJECT, list_people)
    )
    print_table(["EMAIL", "CREATED", "ROLES"], rows)


@app.command()
def remove(
    email: Email,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Take them out of this project only.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if they are a project's last admin.")] = False,
) -> None:
    """Delete a person's account. Their sessions, grants and keys end within 5 seconds. Keys that only submit stay."""
    from resolvers.access.members import remove_member
    from resolvers.access.people import remove_person

    removal = remove_member if project else remove_person
    if not run_in_project(
        project or DEFAULT_PROJECT, lambda ctx: removal.perform(ctx, {"email": email, "force": force})
    ):
        raise NotFound(f"There is no {'member' if project else 'account'} {email}. See: backchannel user list")
    print(f"Removed {email}. `backchannel key list` marks any submit keys of theirs, which still work.")


@app.command()
def reset(email: Email) -> None:
    """Print a one-time link with which a person chooses a new password."""
    from resolvers.access.people import reset_person

    _print_link(run_in_project(DEFAULT_PROJECT, lambda ctx: reset_person.perform(ctx, {"email": email})))


def _print_link(link: OneTimeLink) -> None:
    """Without a public URL, a command's link is only a path."""
    settings = Settings.load()
    print(link.url if settings.public_url else server_url(settings) + link.url)
