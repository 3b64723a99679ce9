"""Derive an endpoint from an operation."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, create_model
from pydantic.alias_generators import to_pascal
from starlette.requests import Request
from starlette.responses import Response

from domain.changes import BulkChange
from domain.common.errors import InvalidInput
from domain.common.inputs import Input, StrictInput
from domain.common.jsontext import loads
from resolvers.context import Context
from resolvers.operation import Operation
from rest.endpoints import Endpoint
from transport.bodies import read_body, read_json
from transport.queries import query_fields
from transport.results import result_body, result_type


def endpoint_for(route: str, operation: Operation[..., Any], result_name: str = "") -> Endpoint:
    """`route` is a method and a path. The input comes from the path, and from the query string or else the body.

    `result_name` is OpenAPI's name for the object that wraps a list or a boolean.
    """
    method, path = route.split()
    rest = _without(operation.input, re.findall(r"{(\w+)}", path))
    body = None if method in ("GET", "DELETE") else rest
    # A repeated DELETE is no error, so one that only says whether there was anything to delete has no answer.
    has_answer = not (method == "DELETE" and operation.result is bool)

    async def handle(ctx: Context, request: Request) -> object:
        given = await _read_body(request, operation.input) if body else query_fields(request)
        if method == "DELETE" and rest:
            given = await _options_in_body(request) | query_fields(request)
        elif method == "DELETE":
            # It has no options, and ignoring `dry_run` would delete what the caller meant to keep.
            StrictInput.parse(given)
        if request.path_params and isinstance(given, dict):
            named = operation.input.field_named
            given = {name: value for name, value in given.items() if named(name) not in request.path_params}
            given |= request.path_params
        result = await operation.perform(ctx, given)
        return result_body(operation, result) if has_answer else Response(status_code=204)

    return Endpoint(
        method,
        path,
        handle,
        operation.name,
        operation.description,
        operation.scopes,
        query=None if body else rest,
        body=body,
        result=result_type(operation, result_name or f"{to_pascal(operation.name)}Result") if has_answer else None,
        status=200 if has_answer else 204,
        operation=operation,
    )


def _without(model: type[Input], names: Collection[str]) -> type[BaseModel] | None:
    """Return a model of the other fields, if there are any. Where a base class has just those, its name is kept."""
    fields: dict[str, Any] = {
        name: (each.annotation, each) for name, each in model.model_fields.items() if name not in names
    }
    if not fields:
        return None
    bases = (base for base in model.__mro__ if issubclass(base, Input) and base.model_fields.keys() == fields.keys())
    return next(bases, None) or create_model(model.__name__, **fields)


async def _options_in_body(request: Request) -> dict[str, object]:
    """Read what `curl -X DELETE -d` sends. Ignoring `descendants` there would leave keys in force."""
    options = loads(await read_body(request) or b"{}")
    if not isinstance(options, dict):
        raise InvalidInput("The body must be a JSON object.")
    return options


async def _read_body(request: Request, model: type[Input]) -> object:
    """Refuse a field in the URL. Ignoring a criterion or `dry_run` there would change more than was meant."""
    models = [model, model.filter_model] if issubclass(model, BulkChange) else [model]
    is_strict = issubclass(model, StrictInput)
    if any(is_strict or each.field_named(name.partition(".")[0]) for name in request.query_params for each in models):
        raise InvalidInput("This route takes its criteria and options in the body, not in the URL.", "filter")
    return await read_json(request)
