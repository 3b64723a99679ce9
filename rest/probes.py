"""The liveness, readiness and Prometheus metrics routes."""

import hmac

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from domain.common.errors import NotFound, Unauthenticated
from resolvers.context import Services
from resolvers.diagnostics import check_ready, update_job_metrics
from resolvers.runtime.metrics import CONTENT_TYPE, exposition
from transport.authentication import bearer_token
from transport.responses import json_response


def probe_routes(services: Services, metrics_token: str | None) -> list[Route]:
    async def alive(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(_: Request) -> Response:
        await check_ready(services)
        return json_response({"status": "ok"})

    async def metrics(request: Request) -> Response:
        if metrics_token is None:
            raise NotFound("Metrics are off. Set BACKCHANNEL_METRICS_TOKEN to turn them on.")
        given = bearer_token(request.headers.get("authorization")) or ""
        if not hmac.compare_digest(given.encode(), metrics_token.encode()):
            raise Unauthenticated("Send BACKCHANNEL_METRICS_TOKEN as the bearer token.")
        await update_job_metrics(services)
        return Response(exposition(), media_type=CONTENT_TYPE)

    return [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", metrics)]
