from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from resolvers.context import Services
from rest import calls, changes, diagnostics, reputation, stripe
from rest.feedback import reports
from rest.issues import read as issue_reading
from rest.issues import triage as issue_triage
from rest.openapi import openapi_document
from rest.operations import routes_for
from transport.responses import json_response
from transport.subpath import path_prefix

# These operations do not depend on the settings.
OPERATIONS = [
    *reports.OPERATIONS,
    *issue_reading.OPERATIONS,
    *issue_triage.OPERATIONS,
    *diagnostics.OPERATIONS,
    *calls.OPERATIONS,
    *changes.OPERATIONS,
]


def routes(services: Services) -> list[BaseRoute]:
    operations = [*OPERATIONS, *reputation.operations(services.policy), *stripe.operations(services.policy)]
    document = cache(lambda: openapi_document(operations))

    async def serve_document(request: Request) -> Response:
        prefix = path_prefix(request.scope)
        return json_response(document() | ({"servers": [{"url": prefix}]} if prefix else {}))

    return [*routes_for(services, operations), Route("/openapi.json", serve_document)]
