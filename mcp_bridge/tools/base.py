"""Declarations of tools and endpoints. They don't use the SDK, which is slow to import."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from domain.access.keys import Caller, Scope
from domain.common.inputs import Input
from mcp_bridge.tools.results import Content, ToolResult, with_ignored, with_warning
from mcp_bridge.tools.schemas import Advertised, input_schema
from resolvers.context import Context


class Effect(Enum):
    """What a tool does to stored data. Clients use it to decide when to ask their user."""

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
    # The tool is listed for a key with any of these scopes, or for everyone if there are none. Resolvers enforce them.
    scope: Scope | tuple[Scope, ...]
    input: type[Input]
    run: Callable[[Context, Any], Awaitable[Content]]
    effect: Effect
    # Whether the result holds text from outside, and so needs a warning.
    untrusted: bool = False
    # The default is all fields.
    arguments: Advertised | None = None
    # Replaces `input.parse` where the arguments need decoding first, or the resolver takes them unparsed.
    parse: Callable[[dict[str, Any]], object] | None = None
    # Whether an argument that is no field of the input is stored all the same.
    keeps_unknown: bool = False
    # Given the result, names the input's fields that had no effect on it.
    unused: Callable[[Content], Collection[str]] = lambda content: ()

    def ignored(self, arguments: Mapping[str, Any], content: Content) -> list[str]:
        """Return the names of the arguments that had no effect, as the caller spelt them."""
        unused = {*self.unused(content), *([] if self.keeps_unknown else [None])}
        return [name for name in arguments if self.input.field_named(name) in unused]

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
        # Check the scope first, so that FORBIDDEN takes precedence over a validation error.
        call.ctx.require(*tool.scopes)
    content = await tool.run(call.ctx, (tool.parse or tool.input.parse)(call.arguments))
    content = with_ignored(content, tool.ignored(call.arguments, content))
    return ToolResult.of(with_warning(content) if tool.untrusted else content)


@dataclass(frozen=True, kw_only=True, eq=False)
class Endpoint:
    path: str
    name: str
    instructions: str
    tools: Sequence[Tool]
    # Whether callers without a key are admitted and shown every tool.
    keyless: bool = False
    # Wraps each call, to read its `_meta` or change its result.
    middleware: Callable[[ToolCall, RunTool], Awaitable[ToolResult]] | None = None

    def tools_for(self, caller: Caller | None) -> list[Tool]:
        return [tool for tool in self.tools if caller is None or tool.allows(caller)]

    def tool_named(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)
