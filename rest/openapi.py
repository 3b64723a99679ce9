"""Build the OpenAPI document from the operations and the domain's models."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from domain.common.policy import VERSION
from rest.operations import Operation
from rest.reputation import CHALLENGE_HEADER, PAYMENT_HEADER, RECEIPT_HEADER

Json = dict[str, Any]
References = dict[Any, Json]

_REFERENCE = "#/components/schemas/{model}"


class Error(BaseModel):
    error: str = Field(description="What was wrong, and what is accepted.")
    code: str = Field(description="Such as INVALID_INPUT, NOT_FOUND or RATE_LIMITED.")
    field: str | None = Field(None, description="The field at fault, where there is one.")


def openapi_document(operations: Sequence[Operation]) -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Error, "serialization")]
    for operation in operations:
        models += [(model, "validation") for model in (operation.query, operation.body) if model]
        models += [(operation.result, "serialization")] if operation.result else []
    references, definitions = models_json_schema(list(dict.fromkeys(models)), ref_template=_REFERENCE)
    schemas = definitions["$defs"]

    paths: dict[str, Json] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation, references, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Backchannel", "version": VERSION},
        "paths": paths,
        "security": [{"key": []}],
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _describe(operation: Operation, references: References, schemas: Json) -> Json:
    success: Json = {"description": "Done."}
    if operation.result:
        success |= _content(references[operation.result, "serialization"])
    failure: Json = {"description": "Refused."}
    # A route that renders its own errors follows another specification.
    if not operation.render_error:
        failure |= _content(references[Error, "serialization"])
    described: Json = {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": _path_and_header_parameters(operation),
        "responses": {str(operation.status): success, "default": failure},
    }
    if operation.scopes:
        described["description"] = f"Needs a key with the {' or '.join(operation.scopes)} scope."
    else:
        described["security"] = [{}, {"key": []}]
    if PAYMENT_HEADER in operation.headers:
        success["headers"] = _header(RECEIPT_HEADER, "The x402 settlement, in base64, if the call brought a payment.")
        challenge = _header(CHALLENGE_HEADER, "The x402 payment requirements, in base64.")
        described["responses"]["402"] = failure | {"description": "Not paid for.", "headers": challenge}
    if operation.query:
        model_name = references[operation.query, "validation"]["$ref"].rpartition("/")[2]
        described["parameters"] += [_query_parameter(*field) for field in schemas[model_name]["properties"].items()]
    if operation.body:
        described["requestBody"] = {"required": True, **_content(references[operation.body, "validation"])}
    return described


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _header(name: str, description: str) -> Json:
    return {name: {"description": description, "schema": {"type": "string"}}}


def _path_and_header_parameters(operation: Operation) -> list[Json]:
    text = {"type": "string"}
    return [
        *(
            {"name": name, "in": "path", "required": True, "schema": text}
            for name in re.findall(r"{(\w+)}", operation.path)
        ),
        *(
            {"name": name, "in": "header", "description": description, "schema": text}
            for name, description in operation.headers.items()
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
