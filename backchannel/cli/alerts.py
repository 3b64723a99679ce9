from typing import Annotated

import typer

from backchannel.cli.local import ProjectOption, run_in_project
from backchannel.cli.terminal import print_table
from domain.access.keys import DEFAULT_PROJECT
from domain.alerts.models import AlertFormat, TargetRequest
from domain.feedback.models import Severity

app = typer.Typer(help="Where to send alerts of new, regressed and spiking issues.", no_args_is_help=True)

FormatOption = Annotated[AlertFormat, typer.Option(case_sensitive=False, help="Signed JSON, or a chat message.")]
SeverityOption = Annotated[Severity, typer.Option(case_sensitive=False, help="Lesser issues stay silent.")]
TargetId = Annotated[str, typer.Argument(metavar="ID", help="As `alert list` shows it.")]


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="Where to POST each alert.")],
    format: FormatOption = AlertFormat.WEBHOOK,
    min_severity: SeverityOption = Severity.LOW,
    project: ProjectOption = DEFAULT_PROJECT,
) -> None:
    """Add a target, and print its id and signing secret."""
    from resolvers.alerts.targets import add_target

    request = TargetRequest.parse({"url": url, "format": format, "min_severity": min_severity})
    target = run_in_project(project, lambda ctx: add_target(ctx, request))
    print(f"id      {target.id}\nsecret  {target.secret}")


@app.command("list")
def list_all(project: ProjectOption = DEFAULT_PROJECT) -> None:
    """List a project's targets, and how delivery is going."""
    from resolvers.alerts.targets import list_targets

    print_table(
        ["ID", "HOST", "FORMAT", "MIN-SEVERITY", "WAITING", "LAST-ERROR"],
        (
            [target.id, target.host, target.format, target.min_severity, waiting, target.last_error or "-"]
            for target, waiting in run_in_project(project, list_targets)
        ),
    )


@app.command()
def remove(target_id: TargetId, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Remove a target, with the alerts that are waiting for it."""
    from resolvers.alerts.targets import remove_target

    run_in_project(project, lambda ctx: remove_target(ctx, target_id))
    print("Removed.")


@app.command("test")
def send_test(target_id: TargetId, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Send a test message now."""
    from resolvers.alerts.targets import send_test_alert

    run_in_project(project, lambda ctx: send_test_alert(ctx, target_id))
    print("Delivered.")
