"""The GraphQL interface."""

# Describe the enums first. Otherwise Strawberry registers each one, without descriptions, on first use.
import schema.common.enums  # noqa: F401
