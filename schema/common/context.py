"""The context passed to field resolvers, and the values that subscriptions yield."""

from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar

import strawberry
from strawberry.dataloader import DataLoader

from resolvers.context import Context
from schema.common.internals import field_nodes

K = TypeVar("K")
V = TypeVar("V")

Fetch: TypeAlias = Callable[[Context, Sequence[K]], Awaitable[Mapping[K, V]]]
# What has been worked out from a document's selections.
Plans: TypeAlias = dict[Hashable, Any]


class FieldContext:
    """The state of one query, one mutation or one subscription delivery."""

    __slots__ = ("_loaders", "ctx", "plans", "submissions")

    def __init__(self, ctx: Context, plans: Plans | None = None) -> None:
        self.ctx = ctx
        self.plans = {} if plans is None else plans
        self.submissions = 0
        self._loaders: dict[Fetch[Any, Any], DataLoader[Any, Any]] = {}

    def load(self, fetch: Fetch[K, V], key: K) -> Awaitable[V | None]:
        """Load `key` through a DataLoader. `fetch` maps a batch of keys to their values, and may leave some out."""
        if fetch not in self._loaders:
            # No cache: a later mutation in the same request may have changed the answer.
            self._loaders[fetch] = DataLoader(partial(self._fetch_in_order, fetch), cache=False)
        return self._loaders[fetch].load(key)

    async def _fetch_in_order(self, fetch: Fetch[K, V], keys: Sequence[K]) -> list[V | None]:
        return list(map((await fetch(self.ctx, list(set(keys)))).get, keys))


Info: TypeAlias = strawberry.Info[FieldContext, None]


def planned(compute: Callable[[Info], V]) -> Callable[[Info], V]:
    """Cache a function of a field's selection with the document, so that later requests skip it."""

    @wraps(compute)
    def look_up(info: Info) -> V:
        plans, key = info.context.plans, (compute, *map(id, field_nodes(info)))
        if key not in plans:
            plans[key] = compute(info)
        plan: V = plans[key]
        return plan

    return look_up


class SharedValue(NamedTuple):
    """A value sent to several subscribers, with the cache of its JSON renderings that they share."""

    value: object
    renderings: dict[Any, Any]
