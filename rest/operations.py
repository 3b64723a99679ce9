"""A REST route as a value, from which both the routing and the OpenAPI document are made."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from domain.access.keys import Scope as KeyScope
from domain.common.inputs import Input
from resolvers.context import Context, Services
from transport.authentication import admit
from transport.responses import error_response, json_response


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    # Returns the body of the answer, or a whole response.
    handle: Callable[[Context, Request], Awaitable[object]]
    name: str
    summary: str
    # The key needs one of these. Resolvers enforce it; checking here too spares reading a stranger's body.
    scopes: tuple[KeyScope, ...]
    query: type[Input] | None = None
    body: type[BaseModel] | None = None
    result: type[BaseModel] | None = None
    status: int = 200
    # Request headers that it reads, with their meanings.
    headers: Mapping[str, str] = field(default_factory=dict)


class _Resource:
    """The operations on one path."""

    def __init__(self, services: Services, operations: list[Operation]) -> None:
        self._services = services
        self._operations = {operation.method: operation for operation in operations}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        operation = self._operations["GET" if scope["method"] == "HEAD" else scope["method"]]
        try:
            ctx = await admit(self._services, scope)
            if operation.scopes:
                ctx.require(*operation.scopes)
            answer = await operation.handle(ctx, Request(scope, receive))
            response = answer if isinstance(answer, Response) else json_response(answer, operation.status)
        except Exception as error:
            response = error_response(error)
        await response(scope, receive, send)


def routes_for(services: Services, operations: Iterable[Operation]) -> list[Route]:
    """Each path with and without a trailing slash, since many clients lose the body or the key in a redirect."""
    by_path = defaultdict[str, list[Operation]](list)
    for operation in operations:
        by_path[operation.path].append(operation)
    return [
        Route(path + slash, _Resource(services, group), methods=[operation.method for operation in group])
        for slash in ("", "/")
        for path, group in by_path.items()
    ]
