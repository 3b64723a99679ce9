"""The one declaration of an operation, from which its GraphQL field, REST route and MCP tool are derived."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from inspect import getdoc, signature
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_origin

from db.access.audit import add_entry, drop_entry
from domain.access.audit import target_of
from domain.access.keys import Scope
from domain.common.errors import Forbidden, InvalidInput, NotFound
from domain.common.inputs import Input, ListInput
from resolvers.context import Context

P = ParamSpec("P")
R = TypeVar("R")

ANY_KEY = tuple(Scope)
_NO_INPUT = Input()


def requirement(scopes: tuple[Scope, ...]) -> str:
    """Say who may call an operation, for its documentation."""
    return "Any key may ask." if scopes == ANY_KEY else f"Needs a key with the {' or '.join(scopes)} scope."


class Effect(Enum):
    """What an operation does to stored data. MCP clients use it to decide when to ask their user."""

    READS = auto()
    ADDS = auto()
    UPDATES = auto()
    DELETES = auto()


@dataclass(frozen=True, eq=False)
class Operation(Generic[P, R]):
    """A resolver with what the interfaces need to know of it. Calling it checks the caller's scope, then runs it."""

    name: str
    description: str
    # The caller needs any one of these.
    scopes: tuple[Scope, ...]
    effect: Effect
    # This is `Input` itself if the resolver takes only the context.
    input: type[Input]
    result: Any
    resolver: Callable[Concatenate[Context, P], Awaitable[R]]
    # REST and MCP answer with objects, so they put a list or a boolean under this name.
    result_key: str = "items"
    # Whether a caller with no key may pay for it through x402.
    payable: bool = False
    is_audited: bool = False

    @property
    def requirement(self) -> str:
        return requirement(self.scopes)

    def authorize(self, ctx: Context) -> None:
        if not (self.payable and ctx.x402 and ctx.caller is None):
            ctx.require(*self.scopes)

    async def __call__(self, ctx: Context, /, *args: P.args, **kwargs: P.kwargs) -> R:
        self.authorize(ctx)
        given = next((each for each in args if isinstance(each, Input)), _NO_INPUT)
        if self.is_audited and not getattr(given, "dry_run", False):
            return await _audited(ctx, self.name, target_of(given), partial(self.resolver, ctx, *args, **kwargs))
        return await self.resolver(ctx, *args, **kwargs)

    def perform(self: "Operation[..., R]", ctx: Context, given: object) -> Coroutine[Any, Any, R]:
        """Run it on a request's unparsed input. A missing scope is reported ahead of any fault in that input."""
        self.authorize(ctx)
        if self.input is not Input:
            return self(ctx, self.input.parse(given))
        # A list that has no filters must refuse one too, or all of it would pass for the matches.
        (ListInput if get_origin(self.result) is list else Input).parse(given)
        return self(ctx)


async def _audited(ctx: Context, action: str, target: str, run: Callable[[], Awaitable[R]]) -> R:
    """Write the entry first, so that work which is cut short leaves a trace too. Take it back if nothing was done."""
    async with ctx.db.session() as session:
        entry_id = await add_entry(session, ctx.project_id, ctx.require().name, action, target)
    has_done_nothing = False
    try:
        has_done_nothing = (result := await run()) is False
        return result
    except (InvalidInput, NotFound, Forbidden):
        has_done_nothing = True
        raise
    finally:
        if has_done_nothing:
            async with ctx.db.session() as session:
                await drop_entry(session, ctx.project_id, entry_id)


OPERATIONS: dict[str, Operation[..., Any]] = {}


def operation(
    scope: Scope | tuple[Scope, ...],
    effect: Effect = Effect.READS,
    result_key: str = "items",
    *,
    audits_itself: bool = False,
) -> Callable[[Callable[Concatenate[Context, P], Awaitable[R]]], Operation[P, R]]:
    """Declare an async function of a context and at most one input. Callers see its name and its docstring.

    A deletion, or any change that only an admin may make, goes into the audit log. Pass `audits_itself` if the
    resolver writes a better entry.
    """

    def declare(resolver: Callable[Concatenate[Context, P], Awaitable[R]]) -> Operation[P, R]:
        name, description, declared = resolver.__name__, " ".join((getdoc(resolver) or "").split()), signature(resolver)
        _, model, *_ = *(parameter.annotation for parameter in declared.parameters.values()), Input
        scopes = scope if isinstance(scope, tuple) else (scope,)
        is_sensitive = effect is Effect.DELETES or (
            effect is not Effect.READS and scope in (Scope.ADMIN, Scope.INSTANCE)
        )
        made = Operation(
            name,
            description,
            scopes,
            effect,
            model,
            declared.return_annotation,
            resolver,
            result_key,
            is_audited=is_sensitive and not audits_itself,
        )
        OPERATIONS[name] = made
        return made

    return declare
