"""Keyset pagination for queries that are built from the table classes."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sqlalchemy import Select, asc, desc, tuple_

from domain.common.paging import Keyset

Query = TypeVar("Query", bound=Select[Any])


def in_keyset(query: Query, key: Sequence[Any], keyset: Keyset) -> Query:
    """Narrow a query to a range of the list that descends by `key`, in paging order."""
    if keyset.after is not None:
        query = query.where(tuple_(*key) < keyset.after)
    if keyset.before is not None:
        query = query.where(tuple_(*key) > keyset.before)
    return query.order_by(*map(asc if keyset.backwards else desc, key)).limit(keyset.limit).offset(keyset.offset)
