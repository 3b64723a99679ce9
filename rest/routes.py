from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from resolvers.context import Services
from rest import diagnostics, feedback, reputation
from rest.openapi import Json, openapi_document
from rest.operations import routes_for
from transport.responses import json_response

OPERATIONS = [*feedback.OPERATIONS, *diagnostics.OPERATIONS, *reputation.OPERATIONS]


def routes(services: Services) -> list[BaseRoute]:
    return [*routes_for(services, OPERATIONS), Route("/openapi.json", _serve_document)]


@cache
def _document() -> Json:
    return openapi_document(OPERATIONS)


async def _serve_document(_: Request) -> Response:
    return json_response(_document())
