"""A tool is a declaration, and an endpoint is a list of them. Neither needs the SDK, which is slow to import."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from domain.access.keys import Caller, Scope
from domain.common.inputs import Input
from mcp_bridge.tools.results import Content, ToolResult, with_warning
from mcp_bridge.tools.schemas import input_schema
from resolvers.context import Context


class Effect(Enum):
    """What a tool does to stored data. Clients go by it in deciding when to ask their user."""

    READS = "reads"
    ADDS = "adds"
    UPDATES = "updates"
    DELETES = "deletes"

    @property
    def annotations(self) -> dict[str, bool]:
        return {
            "readOnlyHint": self is Effect.READS,
            # The protocol calls every change that is not purely additive destructive.
            "destructiveHint": self in (Effect.UPDATES, Effect.DELETES),
            "idempotentHint": self is not Effect.ADDS,
            "openWorldHint": False,
        }


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    title: str
    description: str
    # Who is shown the tool: a key with any of these, or everyone if there are none. Resolvers do the enforcing.
    scope: Scope | tuple[Scope, ...]
    input: type[Input]
    run: Callable[[Context, Any], Awaitable[Content]]
    effect: Effect
    # The result holds text that strangers wrote.
    untrusted: bool = False
    # The fields to advertise, each with its own wording or None for the model's. All of them by default.
    arguments: Mapping[str, str | None] | None = None
    # Stands in for `input.parse`, where the arguments need more than that, or the resolver wants them as they came.
    parse: Callable[[dict[str, Any]], object] | None = None

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.scope if isinstance(self.scope, tuple) else (self.scope,)

    def allows(self, caller: Caller) -> bool:
        return not self.scopes or not caller.scopes.isdisjoint(self.scopes)

    @cached_property
    def definition(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": input_schema(self.input, self.arguments),
            "annotations": {"title": self.title} | self.effect.annotations,
        }


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool: Tool
    ctx: Context
    arguments: dict[str, Any]
    # The request's `_meta`.
    meta: Mapping[str, Any]


RunTool = Callable[[ToolCall], Awaitable[ToolResult]]


async def run_tool(call: ToolCall) -> ToolResult:
    tool = call.tool
    if call.ctx.caller is not None:
        # The resolver would refuse too, but only once the arguments were right.
        call.ctx.require(*tool.scopes)
    content = await tool.run(call.ctx, (tool.parse or tool.input.parse)(call.arguments))
    return ToolResult.of(with_warning(content) if tool.untrusted else content)


@dataclass(frozen=True, kw_only=True, eq=False)
class Endpoint:
    path: str
    name: str
    instructions: str
    tools: Sequence[Tool]
    # Lets in callers who have no key, and shows them every tool.
    keyless: bool = False
    # Wraps each call, to read its `_meta` or shape its result.
    middleware: Callable[[ToolCall, RunTool], Awaitable[ToolResult]] | None = None

    def tools_for(self, caller: Caller | None) -> list[Tool]:
        return [tool for tool in self.tools if caller is None or tool.allows(caller)]

    def tool_named(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)
