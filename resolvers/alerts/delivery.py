"""The background job that delivers alerts. Any number of processes may run it."""

import asyncio
import logging
from datetime import timedelta
from functools import partial

from db.alerts import outbox, targets
from db.core.session import Session
from db.issues.read import get_issues
from domain.alerts.models import Alert, AlertFormat, Envelope, Target, pause_after, retry_delay
from domain.alerts.payloads import AlertMessage
from domain.alerts.wording import slack_body, title_and_text
from domain.issues.models import Issue
from domain.jobs import Job
from domain.weekly import Week
from providers import apprise_services
from providers.webhooks import DELIVERY_TIMEOUT, DeliveryFailed, deliver
from resolvers.context import Services
from resolvers.runtime.set_aside import process_item
from resolvers.weekly import summarize

logger = logging.getLogger("backchannel")

_LEASE = timedelta(seconds=DELIVERY_TIMEOUT + 10)
_POLL_INTERVAL = 1.0


async def send(target: Target, message: AlertMessage) -> None:
    """Send one message. A webhook's id is the same on every attempt, so that the receiver can deduplicate."""
    if target.format is AlertFormat.APPRISE:
        return await apprise_services.notify(target.url, partial(title_and_text, message))
    body = slack_body(message) if target.format is AlertFormat.SLACK else message.as_json()
    return await deliver(target.url, target.secret, f"msg_{message.alert.id.hex}", body, trusted=target.privileged)


async def deliver_alerts(services: Services) -> None:
    """Poll the outbox, and deliver in one task per target, so that a slow receiver delays no other."""
    running: set[asyncio.Task[None]] = set()
    try:
        while True:
            async with services.db.session() as session:
                leased = await targets.lease_targets(session, _LEASE)
            running |= {asyncio.create_task(_deliver_next(services, target, project)) for target, project in leased}
            if not running:
                await asyncio.sleep(_POLL_INTERVAL)
                continue
            done, running = await asyncio.wait(running, timeout=_POLL_INTERVAL, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
    finally:
        for task in running:
            task.cancel()


async def _deliver_next(services: Services, target: Target, project: str) -> None:
    db, project_id = services.db, target.project_id
    await process_item(db, Job.ALERT_DIGEST, project_id, target.id, partial(_collapse_backlog, services, target))
    async with db.session() as session:
        if (alert := await outbox.next_alert(session, target)) is None:
            return
    work = partial(_deliver, services, target, project, alert)
    if not await process_item(db, Job.ALERT_DELIVERY, project_id, alert.id, work):
        async with db.session() as session:
            await targets.end_lease(session, target)


async def _collapse_backlog(services: Services, target: Target) -> None:
    async with services.db.session() as session:
        await outbox.collapse_backlog(session, target)


async def _deliver(services: Services, target: Target, project: str, row: object) -> None:
    alert = Alert.model_validate(row)
    async with services.db.session() as session:
        issues, week = await _load_issues(session, target.project_id, alert), alert.week
        summary = await summarize(session, target.project_id, Week.starting(week), target.filter) if week else None
        message = AlertMessage(alert, project, services.policy.public_url, issues, summary)
        if not message.has_content:
            await outbox.drop_alert(session, target, alert)
            await targets.end_lease(session, target)
            return
    error = retry_in = retry_after = None
    try:
        await send(target, message)
    except DeliveryFailed as failure:
        error, retry_in, retry_after = str(failure), retry_delay(alert.attempts), failure.retry_after
        if failure.is_gone:
            error += ", so nothing is sent until a test succeeds"
            async with services.db.session() as session:
                await targets.disable_target(session, target)
        logger.warning("an alert was not delivered", extra={"target": target.id, "cause": error})
    async with services.db.session() as session:
        await outbox.record_attempt(session, target, alert, error, retry_in, pause_after(target, retry_after))


async def _load_issues(session: Session, project_id: int, alert: Alert) -> list[tuple[Alert, Issue]]:
    """Return the issues that the alert refers to, except deleted ones."""
    parts = await outbox.digest_members(session, project_id, alert.id) if alert.kind is Envelope.DIGEST else [alert]
    found = await get_issues(session, project_id, [part.issue_id for part in parts if part.issue_id])
    return [(part, found[part.issue_id]) for part in parts if part.issue_id in found]
