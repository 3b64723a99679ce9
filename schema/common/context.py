"""What a field's resolver is given, and what a subscription's yields."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import strawberry
from strawberry.dataloader import DataLoader

from resolvers.context import Context

K = TypeVar("K")
V = TypeVar("V")

Fetch: TypeAlias = Callable[[Context, Sequence[K]], Awaitable[Sequence[V]]]


class FieldContext:
    """Lasts for one query or mutation, or one delivery of a subscription."""

    __slots__ = ("_loaders", "ctx", "submissions")

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.submissions = 0
        self._loaders: dict[Fetch[Any, Any], DataLoader[Any, Any]] = {}

    def load(self, fetch: Fetch[K, V], key: K) -> Awaitable[V]:
        """Keys that are asked for together go to `fetch` in one call. It returns a value for each, in order."""
        if fetch not in self._loaders:
            # No cache: a later mutation in the same request may have changed the answer.
            self._loaders[fetch] = DataLoader(partial(fetch, self.ctx), cache=False)
        return self._loaders[fetch].load(key)


Info: TypeAlias = strawberry.Info[FieldContext, None]


class Shared(NamedTuple):
    """A value that several subscribers are handed, and the place where its renderings are kept for all of them."""

    value: object
    renderings: dict[Any, Any]
