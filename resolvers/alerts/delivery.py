"""The background jobs that empty the alert outbox and look for spikes. Any number of processes may run them."""

import asyncio
import logging
from datetime import timedelta

from db.alerts import outbox as alerts
from db.core.session import Session
from db.issues.read import get_issues
from domain.alerts.models import Alert, AlertKind, SpikeRule, Target, back_off
from domain.alerts.payloads import Notice
from domain.issues.models import Issue
from providers.webhooks import DELIVER_WITHIN, DeliveryFailed, deliver
from resolvers.context import Services

logger = logging.getLogger("backchannel")

_LEASE = timedelta(seconds=2 * DELIVER_WITHIN)
_LOOK_FOR_ALERTS_EVERY = 1.0
_LOOK_FOR_SPIKES_EVERY = 30.0


async def send(target: Target, notice: Notice) -> None:
    """Every attempt carries the alert's id, by which a receiver can tell a repeat."""
    await deliver(target.url, target.secret, f"msg_{notice.alert.id.hex}", notice.body(target.format))


async def deliver_alerts(services: Services) -> None:
    """A task for each target, so that a slow receiver holds up no other."""
    under_way: set[asyncio.Task[None]] = set()
    try:
        while True:
            async with services.db.session() as session:
                leased = await alerts.lease_targets(session, _LEASE)
            under_way |= {asyncio.create_task(_deliver_next(services, target, project)) for target, project in leased}
            if not under_way:
                await asyncio.sleep(_LOOK_FOR_ALERTS_EVERY)
                continue
            done, under_way = await asyncio.wait(
                under_way, timeout=_LOOK_FOR_ALERTS_EVERY, return_when=asyncio.FIRST_COMPLETED
            )
            await asyncio.gather(*done)
    finally:
        for task in under_way:
            task.cancel()


async def _deliver_next(services: Services, target: Target, project: str) -> None:
    async with services.db.session() as session:
        if (alert := await alerts.next_alert(session, target)) is None:
            return
        issues = await _issues_of(session, target.project_id, alert)
    error = retry_in = None
    try:
        if issues:
            await send(target, Notice(alert, project, services.policy.public_url, issues))
    except DeliveryFailed as failure:
        error, retry_in = str(failure), back_off(alert.attempts, failure.retry_after)
        logger.warning("an alert was not delivered", extra={"target": target.id, "cause": error})
    async with services.db.session() as session:
        await alerts.record_attempt(session, target, alert, error, retry_in)


async def _issues_of(session: Session, project_id: int, alert: Alert) -> list[tuple[AlertKind, Issue]]:
    """Those that still exist."""
    parts = await alerts.folded_into(session, project_id, alert.id) if alert.kind is AlertKind.DIGEST else [alert]
    found = await get_issues(session, project_id, [part.issue_id for part in parts if part.issue_id])
    return [(part.kind, found[part.issue_id]) for part in parts if part.issue_id in found]


async def watch_for_spikes(services: Services) -> None:
    while True:
        await find_spikes(services)
        await asyncio.sleep(_LOOK_FOR_SPIKES_EVERY)


async def find_spikes(services: Services) -> None:
    async with services.db.session() as session:
        targets = await alerts.all_targets(session)
    for target in targets:
        async with services.db.transaction() as session:
            if await alerts.lock_target(session, target):
                await alerts.queue_spikes(session, target, SpikeRule())
                await alerts.prune_alerts(session, target)
