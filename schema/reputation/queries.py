"""Generate a query field for each reputation tool, with the tool's name and arguments."""

from inspect import Parameter, Signature
from typing import Annotated, Any

import strawberry
from pydantic.fields import FieldInfo

from domain.access.keys import Scope
from resolvers.reputation.query import query
from resolvers.reputation.tools import TOOLS, QueryTool
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, omit_unset
from schema.reputation.types import graphql_type


def _parameter(name: str, declared: FieldInfo) -> Parameter:
    kind, default = graphql_type(declared.annotation, declared.metadata), Parameter.empty
    if not declared.is_required():
        kind, default = kind | None, strawberry.UNSET if declared.default is None else declared.default
    annotation = Annotated[kind, argument(declared.description or "")]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _field(tool: QueryTool[Any, Any]) -> object:
    async def resolve(info: Info, **given: object) -> object:
        return await query(info.context.ctx, tool, tool.arguments.parse(omit_unset(**given)))

    parameters = [_parameter(name, declared) for name, declared in tool.arguments.model_fields.items()]
    resolve.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("info", Parameter.KEYWORD_ONLY, annotation=Info), *parameters]
    )
    return strawberry.field(
        resolver=resolve,
        name=tool.name,
        # Nullable, so that an error in one field does not null the results of others, which may have been paid for.
        graphql_type=graphql_type(tool.result) | None,
        description=f"{tool.description} Needs `{Scope.QUERY}`.",
        metadata=TABLE_SCAN,
    )


ReputationQueries = strawberry.type(type("ReputationQueries", (), {tool.name: _field(tool) for tool in TOOLS}))
