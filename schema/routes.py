"""The /graphql routes, for HTTP and WebSockets."""

from starlette.routing import BaseRoute, Route, WebSocketRoute

from resolvers.context import Services
from schema.common.internals import core_schema
from schema.engine.http import HttpEndpoint
from schema.engine.operations import Engine
from schema.engine.sockets import SocketEndpoint
from schema.root import SCHEMA

_PATHS = ("/graphql", "/graphql/")


def routes(services: Services) -> list[BaseRoute]:
    engine = Engine(core_schema(SCHEMA))
    http, sockets = HttpEndpoint(services, engine), SocketEndpoint(services, engine)
    return [
        *(Route(path, http, methods=["GET", "POST"]) for path in _PATHS),
        *(WebSocketRoute(path, sockets) for path in _PATHS),
    ]
