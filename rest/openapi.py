"""Build the OpenAPI document from the endpoints and the domain's models."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from domain.common.policy import VERSION
from resolvers.operation import requirement
from rest.endpoints import Endpoint
from rest.reputation import CHALLENGE_HEADER, PAYMENT_HEADER, RECEIPT_HEADER

Json = dict[str, Any]
References = dict[Any, Json]

_REFERENCE = "#/components/schemas/{model}"


class Error(BaseModel):
    error: str = Field(description="What was wrong, and what is accepted.")
    code: str = Field(description="Such as INVALID_INPUT, NOT_FOUND or RATE_LIMITED.")
    field: str | None = Field(None, description="The field at fault, where there is one.")


def openapi_document(endpoints: Sequence[Endpoint]) -> Json:
    models: list[tuple[Any, JsonSchemaMode]] = [(Error, "serialization")]
    for endpoint in endpoints:
        models += [(model, "validation") for model in (endpoint.query, endpoint.body) if model]
        models += [(endpoint.result, "serialization")] if endpoint.result else []
    adapters = [(model, mode, TypeAdapter(model)) for model, mode in dict.fromkeys(models)]
    references, definitions = TypeAdapter.json_schemas(adapters, ref_template=_REFERENCE)
    schemas = definitions["$defs"]

    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _describe(endpoint, references, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Backchannel", "version": VERSION},
        "paths": paths,
        "security": [{"key": []}],
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _describe(endpoint: Endpoint, references: References, schemas: Json) -> Json:
    success: Json = {"description": "Done."}
    if endpoint.result:
        success |= _content(references[endpoint.result, "serialization"])
    failure: Json = {"description": "Refused."}
    # A route that renders its own errors follows another specification.
    if not endpoint.render_error:
        failure |= _content(references[Error, "serialization"])
    described: Json = {
        "operationId": endpoint.name,
        "summary": endpoint.summary,
        "parameters": _path_and_header_parameters(endpoint),
        "responses": {str(endpoint.status): success, "default": failure},
    }
    if endpoint.scopes:
        described["description"] = requirement(endpoint.scopes)
    else:
        described["security"] = [{}, {"key": []}]
    if PAYMENT_HEADER in endpoint.headers:
        success["headers"] = _header(RECEIPT_HEADER, "The x402 settlement, in base64, if the call brought a payment.")
        challenge = _header(CHALLENGE_HEADER, "The x402 payment requirements, in base64.")
        described["responses"]["402"] = failure | {"description": "Not paid for.", "headers": challenge}
    if endpoint.query:
        model_name = references[endpoint.query, "validation"]["$ref"].rpartition("/")[2]
        described["parameters"] += [_query_parameter(*field) for field in schemas[model_name]["properties"].items()]
    if endpoint.body:
        described["requestBody"] = {"required": True, **_content(references[endpoint.body, "validation"])}
    return described


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _header(name: str, description: str) -> Json:
    return {name: {"description": description, "schema": {"type": "string"}}}


def _path_and_header_parameters(endpoint: Endpoint) -> list[Json]:
    text = {"type": "string"}
    return [
        *(
            {"name": name, "in": "path", "required": True, "schema": text}
            for name in re.findall(r"{(\w+)}", endpoint.path)
        ),
        *(
            {"name": name, "in": "header", "description": description, "schema": text}
            for name, description in endpoint.headers.items()
        ),
    ]


def _query_parameter(name: str, field: Json) -> Json:
    # A query string expresses null by omitting the parameter.
    schema = next((option for option in field.get("anyOf", ()) if option.get("type") != "null"), field)
    parameter = {"name": name, "in": "query", "description": field.get("description", "")}
    # An object, or a list of them, is sent as JSON.
    if schema.get("type") == "object" or name == "not":
        return parameter | _content(schema)
    return parameter | {"schema": schema, "explode": False}
