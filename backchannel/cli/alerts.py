from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from backchannel.cli.local import ProjectOption, run_in_project
from backchannel.cli.terminal import print_table
from domain.access.keys import DEFAULT_PROJECT
from domain.alerts.models import AlertFormat, AlertType
from domain.alerts.rules import AlertRule, RuleName, RuleRequest, RuleSettings
from domain.common.errors import InvalidInput, NotFound, Unavailable
from domain.common.inputs import decode_if_json
from domain.common.jsontext import dumps
from domain.feedback.models import Severity

if TYPE_CHECKING:
    from resolvers.context import Context

T = TypeVar("T")

app = typer.Typer(help="The rules that say which alerts go where.", no_args_is_help=True)

FormatOption = Annotated[
    AlertFormat, typer.Option(case_sensitive=False, help="Signed JSON, a Slack message, or any of Apprise's services.")
]
SeverityOption = Annotated[Severity, typer.Option(case_sensitive=False, help="Lesser issues stay silent.")]
TypesOption = Annotated[
    list[str] | None, typer.Option("--type", help=f"Only these: {', '.join(AlertType)}. It can be repeated.")
]
RuleArgument = Annotated[str, typer.Argument(metavar="RULE", help="Its id or its name, as `alert list` shows them.")]


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="Where to send each alert.")],
    name: Annotated[str | None, typer.Option(help="A rule of this name is replaced.")] = None,
    format: FormatOption = AlertFormat.WEBHOOK,
    types: TypesOption = None,
    environment: Annotated[str | None, typer.Option(help="Only alerts from this environment.")] = None,
    min_severity: SeverityOption = Severity.LOW,
    tool_name: Annotated[list[str] | None, typer.Option(help="Only this tool. It can be repeated.")] = None,
    filter: Annotated[str, typer.Option(metavar="JSON", help="Any other criteria of the issues' filter.")] = "{}",
    project: ProjectOption = DEFAULT_PROJECT,
) -> None:
    """Add a rule, and print its id and signing secret. Repeating the command changes nothing."""
    from resolvers.alerts.rules import add_unnamed_rule, set_alert_rule

    if not isinstance(criteria := decode_if_json(filter), dict):
        raise InvalidInput("--filter must be a JSON object.", "filter")
    if environment:
        criteria["environment"] = environment
    if min_severity is not Severity.LOW:
        criteria["min_severity"] = min_severity
    if tool_name:
        criteria |= {"tool_names": tool_name} if tool_name[1:] else {"tool_name": tool_name[0]}
    given = {"url": url, "format": format, "types": ",".join(types or ()), "filter": criteria}
    if name is None:
        rule = run_in_project(project, lambda ctx: add_unnamed_rule(ctx, RuleSettings.parse(given)))
    else:
        rule = run_in_project(project, lambda ctx: set_alert_rule(ctx, RuleRequest.parse({"name": name, **given})))
    print(f"id      {rule.id}\nsecret  {rule.secret}")


@app.command("list")
def list_all(project: ProjectOption = DEFAULT_PROJECT) -> None:
    """List a project's rules, and how delivery is going."""
    from resolvers.alerts.rules import list_alert_rules

    print_table(
        ["ID", "HOST", "FORMAT", "MIN-SEVERITY", "WAITING", "NAME", "TYPES", "FILTER", "LAST-ERROR"],
        map(_row, run_in_project(project, list_alert_rules)),
    )


def _row(rule: AlertRule) -> list[object]:
    criteria = dict(rule.filter)
    severity = criteria.pop("min_severity", Severity.LOW)
    wants = [",".join(rule.types or ["all"]), dumps(criteria).decode() if criteria else "-"]
    return [rule.id, rule.destination, rule.format, severity, rule.waiting, rule.name, *wants, rule.last_error or "-"]


@app.command()
def remove(rule: RuleArgument, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Remove a rule, with the alerts that are waiting for it."""
    from resolvers.alerts.rules import delete_alert_rule

    _run_on_rule(project, rule, delete_alert_rule)
    print("Removed.")


@app.command("test")
def send_test(rule: RuleArgument, project: ProjectOption = DEFAULT_PROJECT) -> None:
    """Send a test message now."""
    from resolvers.alerts.rules import test_alert_rule

    if error := _run_on_rule(project, rule, test_alert_rule).error:
        raise Unavailable(f"The test did not arrive: {error}.")
    print("Delivered.")


def _run_on_rule(project: str, id_or_name: str, work: Callable[["Context", RuleName], Awaitable[T]]) -> T:
    from resolvers.alerts.rules import list_alert_rules

    async def run(ctx: "Context") -> T:
        for rule in await list_alert_rules(ctx):
            if id_or_name == rule.name or id_or_name.lower() == str(rule.id):
                return await work(ctx, RuleName(name=rule.name))
        raise NotFound(f"The project {project} has no alert rule with this id or name.", "id")

    return run_in_project(project, run)
