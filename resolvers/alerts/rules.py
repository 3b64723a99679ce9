"""Manage the rules that say which of a project's alerts go where."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count

from db.alerts import targets
from db.feedback.events import lock_project_except_log
from domain.access.keys import Scope
from domain.alerts.models import Alert, AlertFormat, Envelope, Target
from domain.alerts.payloads import AlertMessage
from domain.alerts.rules import MAX_RULES, AlertRule, AlertTest, RuleName, RuleRequest, RuleSettings, check_web_address
from domain.common.errors import Forbidden, InvalidInput, NotFound
from domain.common.identifiers import new_id
from providers import apprise_services
from providers.webhooks import DeliveryFailed, is_known_private, new_signing_secret
from resolvers.alerts.delivery import send
from resolvers.context import Context
from resolvers.operation import Effect, operation

_NEEDS_INSTANCE = "needs a key with the instance scope, or the command line."


@operation(Scope.ADMIN)
async def list_alert_rules(ctx: Context) -> list[AlertRule]:
    """List the project's alert rules, oldest first, and how their delivery is going."""
    async with ctx.db.session() as session:
        waiting = await targets.count_waiting(session, ctx.project_id)
        found = await targets.read_targets(session, ctx.project_id)
    return [AlertRule.of(target, waiting.get(target.id, 0)) for target in found]


@operation(Scope.ADMIN, Effect.UPDATES)
async def set_alert_rule(ctx: Context, request: RuleRequest) -> AlertRule:
    """Make or change the alert rule of this name. An omitted field is kept, and a repeat changes nothing.

    A private address or an Apprise URL needs the `instance` scope, as does changing a URL that it has set.
    """
    async with ctx.db.session() as session:
        before = _named(await targets.read_targets(session, ctx.project_id), request.name)
    # This may ask a name server, so no lock is held. The change is worked out again under the lock.
    checked = _changed(ctx, before, request)
    if before is None or checked.address != before.address:
        await _check_address(checked)
    async with ctx.db.transaction() as session:
        await lock_project_except_log(session, ctx.project_id)
        existing = await targets.read_targets(session, ctx.project_id)
        target = _changed(ctx, before := _named(existing, request.name), request)
        if before is None and len(existing) >= MAX_RULES:
            raise InvalidInput(f"A project may have {MAX_RULES} alert rules at most.", "name")
        if before is None or not target.is_like(before):
            await targets.store_target(session, target)
        waiting = await targets.count_waiting(session, ctx.project_id)
    return AlertRule.of(target, waiting.get(target.id, 0), with_secret=request.url is not None)


async def add_unnamed_rule(ctx: Context, settings: RuleSettings) -> AlertRule:
    """Make a rule that is named after its format, unless one with just these settings exists."""
    async with ctx.db.session() as session:
        existing = await targets.read_targets(session, ctx.require(Scope.ADMIN).project_id)
    same = (each.name for each in existing if each.is_like(each.model_copy(update=settings.changes())))
    free = (name for number in count(1) if not _named(existing, name := f"{settings.format}-{number}"))
    return await set_alert_rule(ctx, RuleRequest.parse({"name": next(same, None) or next(free), **settings.changes()}))


@operation(Scope.ADMIN, Effect.DELETES, "deleted")
async def delete_alert_rule(ctx: Context, rule: RuleName) -> bool:
    """Delete an alert rule, with the alerts that are waiting for it. False if there is none of this name."""
    async with ctx.db.transaction() as session:
        return await targets.remove_targets(session, ctx.project_id, rule.name)


@operation(Scope.ADMIN, Effect.UPDATES)
async def test_alert_rule(ctx: Context, rule: RuleName) -> AlertTest:
    """Send a test message to a rule's destination now. If it arrives, a disabled rule is enabled again."""
    async with ctx.db.session() as session:
        target = _named(await targets.read_targets(session, ctx.project_id), rule.name)
    if target is None:
        raise NotFound(f"The project {ctx.require().project} has no alert rule of this name.", "name")
    alert = Alert(id=new_id(), kind=Envelope.TEST, created_at=datetime.now(UTC))
    error = None
    try:
        await send(target, AlertMessage(alert, ctx.require().project, ctx.services.policy.public_url))
    except DeliveryFailed as failure:
        error = str(failure)
    async with ctx.db.session() as session:
        await targets.record_test(session, target, error)
    return AlertTest(delivered=error is None, error=error)


def _named(found: Sequence[Target], name: str) -> Target | None:
    return next((each for each in found if each.name == name), None)


def _changed(ctx: Context, before: Target | None, request: RuleRequest) -> Target:
    """Return the rule as the request leaves it. Whoever gives a URL decides what the rule may reach."""
    changes, is_operator = request.changes(), ctx.allows(Scope.INSTANCE)
    if request.url is None and (before is None or request.format not in (None, before.format)):
        raise InvalidInput("url is required for a new rule, and for a change of format.", "url")
    if before is None:
        identity = {"project_id": ctx.project_id, "id": new_id(), "name": request.name, "secret": new_signing_secret()}
        target = Target(**identity | changes, privileged=is_operator)
    else:
        target = before.model_copy(update=changes)
        if target.address != before.address:
            if before.privileged and not is_operator:
                raise Forbidden(f"Changing where this rule leads {_NEEDS_INSTANCE}")
            target = target.model_copy(update={"disabled": False, "last_error": None, "last_delivered_at": None})
        if request.url and is_operator:
            target = target.model_copy(update={"privileged": True})
    if target.format is AlertFormat.APPRISE and not target.privileged:
        raise Forbidden(f"An Apprise URL {_NEEDS_INSTANCE}")
    return target


async def _check_address(target: Target) -> None:
    if target.format is AlertFormat.APPRISE:
        try:
            await apprise_services.check_url(target.url)
        except DeliveryFailed as failure:
            raise InvalidInput(f"Nothing could be sent: {failure}.", "url") from None
    else:
        check_web_address(target.url)
        if not target.privileged and await is_known_private(target.url):
            raise Forbidden(f"This is not a public address, so it {_NEEDS_INSTANCE}")
