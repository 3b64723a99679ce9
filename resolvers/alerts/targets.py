"""Manage the webhooks that receive a project's alerts."""

from datetime import UTC, datetime

from db.alerts import targets
from domain.access.keys import Scope
from domain.alerts.models import Alert, AlertKind, Target, TargetRequest
from domain.alerts.payloads import AlertMessage
from domain.common.errors import NotFound, Unavailable
from domain.common.identifiers import as_uuid, new_id
from providers.webhooks import DeliveryFailed, new_signing_secret
from resolvers.alerts.delivery import send
from resolvers.context import Context


async def add_target(ctx: Context, request: TargetRequest) -> Target:
    project_id = ctx.require(Scope.ADMIN).project_id
    target = Target(
        project_id=project_id, id=new_id(), secret=new_signing_secret(), last_error=None, **request.model_dump()
    )
    async with ctx.db.transaction() as session:
        targets.add_target(session, target)
    return target


async def list_targets(ctx: Context) -> list[tuple[Target, int]]:
    """Return each target with its number of pending alerts."""
    project_id = ctx.require(Scope.ADMIN).project_id
    async with ctx.db.transaction() as session:
        return await targets.read_targets(session, project_id)


async def remove_target(ctx: Context, target_id: str) -> None:
    """Delete the target and its pending alerts."""
    target = await _get_target(ctx, target_id)
    async with ctx.db.transaction() as session:
        await targets.remove_target(session, target.project_id, target.id)


async def send_test_alert(ctx: Context, target_id: str) -> None:
    """Send a test message immediately, bypassing the outbox. If it arrives, a disabled target is enabled again."""
    target = await _get_target(ctx, target_id)
    alert = Alert(id=new_id(), kind=AlertKind.TEST, issue_id=None, created_at=datetime.now(UTC))
    try:
        await send(target, AlertMessage(alert, ctx.require().project, ctx.services.policy.public_url, []))
    except DeliveryFailed as failure:
        raise Unavailable(f"The test did not reach {target.host}: {failure}.") from None
    async with ctx.db.session() as session:
        await targets.enable_target(session, target)


async def _get_target(ctx: Context, target_id: str) -> Target:
    for target, _ in await list_targets(ctx):
        if target.id == as_uuid(target_id):
            return target
    raise NotFound(f"The project {ctx.require().project} has no alert target with this id.", "id")
