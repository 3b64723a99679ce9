"""Markers that say more about a model's field than its Python type does. GraphQL chooses its types by them."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated


class Marker(Enum):
    ID = auto()
    # An integer that may need more than the 32 bits of GraphQL's `Int`, or the 53 of a JavaScript number.
    BIG = auto()
    # An integer that may need more than 32 bits, but always fits a JavaScript number.
    LARGE_COUNT = auto()


BigInt = Annotated[int, Marker.BIG]
LargeCount = Annotated[int, Marker.LARGE_COUNT]


@dataclass(frozen=True)
class Entries:
    """Marks a map of counts. GraphQL has no maps, so it gives a list of the type `name`, with the field `key`."""

    name: str
    key: str
    description: str
