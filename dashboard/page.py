"""The types that declare a dashboard page. `dashboard.routes` lists the pages."""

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


class Redirect(Exception):
    """Raised by a page to redirect the browser."""

    def __init__(self, url: str) -> None:
        self.url = url


@dataclass(frozen=True, slots=True)
class Section:
    """An entry in the navigation menu."""

    label: str
    path: str
    # A name in templates/parts/icons.html.
    icon: str
    # A key needs one of these to see the section's pages.
    scopes: tuple[Scope, ...] = (Scope.READ,)
    needs_billing: bool = False
    # An optional feature's section appears in the navigation only if this returns true. Its pages always open.
    is_in_use: Callable[[Context], Awaitable[bool]] | None = None
    # Whether its pages follow the environment picker, which only they show.
    by_environment: bool = False
    # Such sections share one entry in the menu, and are tabs of its page.
    is_setting: bool = False

    def is_visible_to(self, ctx: Context) -> bool:
        is_listed = ctx.services.policy.billing is not None or not self.needs_billing
        return is_listed and any(map(ctx.allows, self.scopes))


@dataclass(frozen=True, slots=True)
class Page:
    path: str
    section: Section
    show: Callable[[Context, Request], Awaitable[View | Response]]
