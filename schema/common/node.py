"""Relay's `Node` interface."""

import strawberry

from schema.common.declare import field


@strawberry.interface(description="An object that `node` finds by its id alone.")
class Node:
    id: strawberry.ID = field("A UUID.")

    @staticmethod
    def resolve_type(node: object, *_: object) -> str:
        """Resolvers return domain models, which have the names of their GraphQL types."""
        return type(node).__name__

    @staticmethod
    def is_type_of(*_: object) -> bool:
        """Replace Strawberry's check, which accepts only instances of the GraphQL class."""
        return True
