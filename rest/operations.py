"""Declarative REST operations, from which the routes and the OpenAPI document are built."""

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
from domain.common.inputs import Input
from resolvers.context import Context, Services
from transport.authentication import authenticate_request
from transport.responses import error_response, json_response

# A handler returns either the response body or a whole response.
Handler = Callable[[Context, Request], Awaitable[object]]


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    handle: Handler
    name: str
    summary: str
    # The key needs one of these. Resolvers enforce it too; checking here avoids reading an unauthorized body.
    scopes: tuple[KeyScope, ...]
    query: type[Input] | None = None
    body: type[BaseModel] | None = None
    result: type[BaseModel] | None = None
    status: int = 200
    # The request headers that the handler reads, with their descriptions.
    headers: Mapping[str, str] = field(default_factory=dict)
    # See `Origin.quota`.
    quota: str = ""
    render_error: Callable[[Exception, Request], Response] | None = None


def operation(
    method: str, path: str, name: str, summary: str, *scopes: KeyScope, **options: Any
) -> Callable[[Handler], Operation]:
    """Turn the decorated handler into an `Operation`."""
    return lambda handle: Operation(method, path, handle, name, summary, scopes, **options)


def under_both_prefixes(resource: str, *operations: Operation) -> list[Operation]:
    """Serve the operations under `/api/RESOURCE` and `/api/v1/RESOURCE`."""
    return [
        replace(each, path=f"{prefix}/{resource}{each.path}", name=each.name + suffix)
        for prefix, suffix in (("/api", ""), ("/api/v1", "_v1"))
        for each in operations
    ]


class _Resource:
    """An ASGI app that serves the operations of one path."""

    def __init__(self, services: Services, operations: list[Operation]) -> None:
        self._services = services
        self._operations = {operation.method: operation for operation in operations}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        operation = self._operations["GET" if scope["method"] == "HEAD" else scope["method"]]
        request = Request(scope, receive)
        try:
            ctx = await authenticate_request(self._services, scope, quota=operation.quota)
            if operation.scopes:
                ctx.require(*operation.scopes)
            result = await operation.handle(ctx, request)
            response = result if isinstance(result, Response) else json_response(result, operation.status)
        except Exception as error:
            response = operation.render_error(error, request) if operation.render_error else error_response(error)
        await response(scope, receive, send)


def routes_for(services: Services, operations: Iterable[Operation]) -> list[Route]:
    """Route each path with and without a trailing slash, since many clients drop the body or key on a redirect."""
    by_path = defaultdict[str, list[Operation]](list)
    # A fixed path, such as /bulk, must come before the /{id} that also matches it.
    for operation in sorted(operations, key=lambda operation: "{" in operation.path):
        by_path[operation.path].append(operation)
    return [
        Route(path + slash, _Resource(services, group), methods=[operation.method for operation in group])
        for slash in ("", "/")
        for path, group in by_path.items()
    ]
