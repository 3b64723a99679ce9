"""The GraphQL door."""

# First, since Strawberry would otherwise register each enum undescribed where it meets it.
import schema.common.enums  # noqa: F401
