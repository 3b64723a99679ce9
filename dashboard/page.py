"""What a page is. `dashboard.routes` lists them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from domain.access.keys import Scope
from resolvers.context import Context


@dataclass(frozen=True, slots=True)
class View:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


class Moved(Exception):
    """What was asked for is shown at another address."""

    def __init__(self, address: str) -> None:
        self.address = address


@dataclass(frozen=True, slots=True)
class Section:
    """An entry of the navigation."""

    label: str
    path: str
    # A name in templates/parts/icons.html.
    icon: str
    # A key with any of these may see its pages.
    scopes: tuple[Scope, ...] = (Scope.READ,)
    # It is listed only while billing is on.
    needs_billing: bool = False

    def admits(self, ctx: Context) -> bool:
        is_listed = ctx.services.policy.billing is not None or not self.needs_billing
        return is_listed and any(map(ctx.allows, self.scopes))


@dataclass(frozen=True, slots=True)
class Page:
    path: str
    section: Section
    show: Callable[[Context, Request], Awaitable[View | Response]]
