from typing import Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project, with_services
from domain.access.keys import DEFAULT_PROJECT
from domain.billing.money import format_usdc, parse_usdc

app = typer.Typer(help="A project's prepaid credits, which pay for the reputation tools.", no_args_is_help=True)

Amount = Annotated[str, typer.Argument(metavar="USDC", help="Such as 2.50.")]


@app.command()
def grant(amount: Amount, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Give a project credits."""
    _change(project, parse_usdc(amount))


@app.command()
def revoke(amount: Amount, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Take back credits that a project has not spent."""
    _change(project, -parse_usdc(amount))


@app.command()
def balance(project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Print a project's balance in USDC."""
    from resolvers.billing.credits import get_account

    print(format_usdc(run_in_project(project, get_account).balance))


def _change(project: str, amount: int) -> None:
    from resolvers.billing.credits import grant_credits

    left = with_services(lambda services: grant_credits(services, project, amount))
    print(f"The project {project} now has {format_usdc(left)} USDC.")
