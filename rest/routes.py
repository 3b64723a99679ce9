from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from resolvers.context import Services
from rest import diagnostics, feedback, reputation, stripe
from rest.openapi import openapi_document
from rest.operations import routes_for
from transport.responses import json_response

# These operations do not depend on the settings.
OPERATIONS = [*feedback.OPERATIONS, *diagnostics.OPERATIONS]


def routes(services: Services) -> list[BaseRoute]:
    operations = [*OPERATIONS, *reputation.operations(services.policy), *stripe.operations(services.policy)]
    document = cache(lambda: openapi_document(operations))

    async def serve_document(_: Request) -> Response:
        return json_response(document())

    return [*routes_for(services, operations), Route("/openapi.json", serve_document)]
