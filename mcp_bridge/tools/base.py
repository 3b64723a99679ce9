"""Declarations of tools and endpoints."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from domain.access.keys import Caller, Scope
from domain.common.inputs import Input
from mcp_bridge.tools.results import SIZE_NOTE, Content, ToolResult, WholeOption, with_ignored, with_warning
from mcp_bridge.tools.schemas import Advertised, input_schema
from resolvers.context import Context
from resolvers.operation import Effect, Operation
from transport.results import result_body


def _hints(effect: Effect) -> dict[str, bool]:
    return {
        "readOnlyHint": effect is Effect.READS,
        # The protocol calls every change that is not purely additive destructive.
        "destructiveHint": effect in (Effect.UPDATES, Effect.DELETES),
        "idempotentHint": effect is not Effect.ADDS,
        "openWorldHint": False,
    }


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    title: str
    description: str
    # The tool is listed for a key with any of these scopes, or for everyone if there are none. Resolvers enforce them.
    scopes: tuple[Scope, ...]
    input: type[Input]
    # It takes the arguments unparsed.
    run: Callable[[Context, dict[str, Any]], Awaitable[Content]]
    effect: Effect
    # Whether the result holds text from outside, and so needs a warning.
    untrusted: bool = False
    # The default is all fields.
    arguments: Advertised | None = None
    # Whether an argument that is no field of the input is stored all the same.
    keeps_unknown: bool = False
    # Given the result, names the input's fields that had no effect on it.
    unused: Callable[[Content], Collection[str]] = lambda content: ()
    operation: Operation[..., Any] | None = None

    def ignored(self, arguments: Mapping[str, Any], content: Content) -> list[str]:
        """Return the names of the arguments that had no effect, as the caller spelt them."""
        unused = {*self.unused(content), *([] if self.keeps_unknown else [None])}
        return [name for name in arguments if self.input.field_named(name) in unused] if unused else []

    def allows(self, caller: Caller) -> bool:
        return not self.scopes or not caller.scopes.isdisjoint(self.scopes)

    @cached_property
    def definition(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": input_schema(self.input, self.arguments),
            "annotations": {"title": self.title} | _hints(self.effect),
        }


def tool_for(
    operation: Operation[..., Any],
    title: str,
    advice: str = "",
    *,
    shorten: Callable[[Any], Content] | None = None,
    offers_whole: bool = False,
    **options: Any,
) -> Tool:
    """Derive a tool. `advice` is added to the operation's description, and `options` replace fields of the `Tool`.

    `shorten` fits the result to a model's context. With `offers_whole`, the argument `whole` turns that off.
    """

    async def run(ctx: Context, arguments: dict[str, Any]) -> Content:
        content: Content = result_body(operation, await operation.perform(ctx, arguments))
        is_whole = offers_whole and WholeOption.parse(arguments).whole
        return shorten(content) if shorten and not is_whole else content

    derived: dict[str, Any] = {
        "name": operation.name,
        "description": " ".join(filter(None, [operation.description, advice, SIZE_NOTE if offers_whole else ""])),
        "input": type("Arguments", (WholeOption, operation.input), {}) if offers_whole else operation.input,
        "effect": operation.effect,
        "untrusted": True,
    }
    return Tool(title=title, scopes=operation.scopes, run=run, operation=operation, **derived | options)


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
    content = await tool.run(call.ctx, call.arguments)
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
