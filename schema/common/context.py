"""The context passed to field resolvers, and the values that subscriptions yield."""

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
    """The state of one query, one mutation or one subscription delivery."""

    __slots__ = ("_loaders", "ctx", "submissions")

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.submissions = 0
        self._loaders: dict[Fetch[Any, Any], DataLoader[Any, Any]] = {}

    def load(self, fetch: Fetch[K, V], key: K) -> Awaitable[V]:
        """Load `key` through a DataLoader. `fetch` takes a batch of keys and returns their values in order."""
        if fetch not in self._loaders:
            # No cache: a later mutation in the same request may have changed the answer.
            self._loaders[fetch] = DataLoader(partial(fetch, self.ctx), cache=False)
        return self._loaders[fetch].load(key)


Info: TypeAlias = strawberry.Info[FieldContext, None]


class SharedValue(NamedTuple):
    """A value sent to several subscribers, with the cache of its JSON renderings that they share."""

    value: object
    renderings: dict[Any, Any]
