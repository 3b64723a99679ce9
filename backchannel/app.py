"""Compose the application from its routes, middleware and background jobs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

import dashboard.consent
import dashboard.routes
import mcp_bridge.endpoints
import mcp_bridge.oauth.routes
import rest.routes
import schema.routes
from backchannel.billing_check import check_billing
from backchannel.process.signals import on_stop_signal
from backchannel.settings import Settings
from db.core.database import Database
from domain.common.errors import BackchannelError, InvalidInput, NotFound
from resolvers.access.purging import purge_deleted_projects
from resolvers.alerts.delivery import deliver_alerts
from resolvers.alerts.releases import watch_releases
from resolvers.alerts.watching import find_spikes, queue_summaries
from resolvers.billing.jobs import load_providers, report_card_usage
from resolvers.calls.span_reports import send_skipped_repeats
from resolvers.context import Services
from resolvers.demo.traffic import send_demo_traffic
from resolvers.issues.escalation import end_dismissals, escalate_spikes
from resolvers.issues.grouping.failures import retry_grouping
from resolvers.issues.grouping.job import group_reports
from resolvers.issues.judge import judge_suggestions
from resolvers.issues.propagation import PropagationJob
from resolvers.privacy.erasure import resume_erasures
from resolvers.runtime.jobs import every, restart_on_error
from resolvers.runtime.retention import flush_search_index, run_pruning, run_retention
from rest.probes import probe_routes
from transport.guards import HostAndOriginGuard
from transport.responses import error_response
from transport.subpath import SubPath


def _jobs() -> list[Callable[[Services], Awaitable[None]]]:
    """Return the background jobs. Every process runs all of them."""
    return [
        lambda services: services.notifications.listen(),
        group_reports,
        deliver_alerts,
        send_demo_traffic,
        load_providers,
        every(0.25, flush_search_index),
        every(1, lambda services: services.db.check_schema()),
        every(1, PropagationJob()),
        every(1.5, lambda services: services.key_cache.recheck()),
        every(2, end_dismissals),
        every(2, judge_suggestions),
        # This stays well within Stripe's rate limits, and batches a busy project's calls into one event.
        every(2, report_card_usage),
        every(5, retry_grouping),
        every(5, purge_deleted_projects),
        every(15, escalate_spikes),
        every(10, send_skipped_repeats),
        every(15, partial(watch_releases, checked={})),
        every(10, resume_erasures),
        every(30, find_spikes),
        every(60, lambda services: services.answers.expire()),
        every(60, queue_summaries),
        every(60, run_retention),
        # Pruning runs some twenty statements for each project, idle or not, and what it deletes has lived for days.
        every(15 * 60, run_pruning),
    ]


def create_app(settings: Settings, database_url: str) -> Starlette:
    # This also imports x402, which is too slow to do while serving requests.
    check_billing(settings)
    services = Services(Database(database_url), settings.policy())
    metrics_token = settings.metrics_token.get_secret_value() if settings.metrics_token else None
    app = Starlette(
        # Starlette tries the routes in turn, and REST has hundreds, so the other ways to report come before them.
        routes=[
            *schema.routes.routes(services),
            *mcp_bridge.endpoints.routes(services),
            *rest.routes.routes(services),
            *mcp_bridge.oauth.routes.routes(services),
            *dashboard.consent.routes(services),
            *dashboard.routes.routes(services),
            *probe_routes(services, metrics_token),
        ],
        middleware=_middleware(settings),
        exception_handlers={BackchannelError: _handle_error, HTTPException: _handle_error, Exception: _handle_error},
        lifespan=lambda _: _lifespan(services),
    )
    app.router.redirect_slashes = False
    app.add_middleware(SubPath, settings.public_url or "", app.routes)
    return app


def _middleware(settings: Settings) -> list[Middleware]:
    guard = Middleware(HostAndOriginGuard, settings.public_url or "", settings.allowed_hosts, settings.cors_origins)
    if not settings.cors_origins:
        return [guard]
    # Credentials stay off, so that a cross-origin request cannot use the dashboard's cookie.
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["*"],
    )
    return [guard, cors]


async def _handle_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return error_response(error)
    # Some HTTP libraries ask for HTML by default, so the API's paths always answer in JSON.
    if (
        "text/html" in request.headers.get("accept", "")
        and request.method == "GET"
        and not request.url.path.startswith("/api/")
    ):
        response = dashboard.routes.show_wrong_address(request, error.status_code)
    else:
        response = error_response(
            NotFound("There is nothing at this path.") if error.status_code == 404 else InvalidInput(error.detail)
        )
        response.status_code = error.status_code
    response.headers.update(error.headers or {})
    return response


@asynccontextmanager
async def _lifespan(services: Services) -> AsyncIterator[None]:
    # A worker must start even while the database is down, since uvicorn stops the whole server if one fails to.
    async with aclosing(services.db):
        tasks = [asyncio.create_task(restart_on_error(partial(job, services))) for job in _jobs()]
        try:
            # The server waits for open responses before it ends the lifespan, so streams must end on the signal itself.
            with on_stop_signal(services.streams.close):
                yield
        finally:
            await send_skipped_repeats(services, everything=True)
            await services.writer.finish()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            if services.payments:
                await services.payments.close()
