"""An endpoint is one method of one path. The routes and the OpenAPI document are built from these."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from domain.access.keys import Scope as KeyScope
from resolvers.context import Context, Services
from resolvers.operation import Operation
from transport.authentication import authenticate_request
from transport.responses import error_response, json_response

# A handler returns either the response body or a whole response.
Handler = Callable[[Context, Request], Awaitable[object]]


@dataclass(frozen=True, slots=True)
class Endpoint:
    method: str
    path: str
    handle: Handler
    name: str
    summary: str
    # The key needs one of these. Resolvers enforce it too; checking here avoids reading an unauthorized body.
    scopes: tuple[KeyScope, ...]
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    result: Any = None
    status: int = 200
    # The request headers that the handler reads, with their descriptions.
    headers: Mapping[str, str] = field(default_factory=dict)
    # See `Origin.quota`.
    quota: str = ""
    operation: Operation[..., Any] | None = None
    render_error: Callable[[Exception, Request], Response] | None = None


def endpoint(
    method: str, path: str, name: str, summary: str, *scopes: KeyScope, **options: Any
) -> Callable[[Handler], Endpoint]:
    """Declare an endpoint whose handler is written by hand. `endpoint_for` derives most."""
    return lambda handle: Endpoint(method, path, handle, name, summary, scopes, **options)


def also_under_v1(*endpoints: Endpoint) -> list[Endpoint]:
    """Serve each endpoint of `/api/…` under `/api/v1/…` too."""
    copies = (replace(each, path=each.path.replace("/api/", "/api/v1/"), name=f"{each.name}_v1") for each in endpoints)
    return [*endpoints, *copies]


class _Resource:
    """An ASGI app that serves the endpoints of one path."""

    def __init__(self, services: Services, endpoints: list[Endpoint]) -> None:
        self._services = services
        self._endpoints = {endpoint.method: endpoint for endpoint in endpoints}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = self._endpoints["GET" if scope["method"] == "HEAD" else scope["method"]]
        request = Request(scope, receive)
        try:
            ctx = await authenticate_request(self._services, scope, quota=endpoint.quota)
            if endpoint.scopes:
                ctx.require(*endpoint.scopes)
            result = await endpoint.handle(ctx, request)
            response = result if isinstance(result, Response) else json_response(result, endpoint.status)
        except Exception as error:
            response = endpoint.render_error(error, request) if endpoint.render_error else error_response(error)
        await response(scope, receive, send)


def routes_for(services: Services, endpoints: Iterable[Endpoint]) -> list[Route]:
    """Route each path with and without a trailing slash, since many clients drop the body or key on a redirect."""
    by_path = defaultdict[str, list[Endpoint]](list)
    # A fixed path, such as /bulk, must come before the /{id} that also matches it.
    for endpoint in sorted(endpoints, key=lambda endpoint: "{" in endpoint.path):
        by_path[endpoint.path].append(endpoint)
    return [
        Route(path + slash, _Resource(services, group), methods=[endpoint.method for endpoint in group])
        for slash in ("", "/")
        for path, group in by_path.items()
    ]
