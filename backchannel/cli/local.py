"""Helpers for commands that open the database directly."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from backchannel.settings import Settings

if TYPE_CHECKING:
    from resolvers.context import Context, Services

T = TypeVar("T")

ProjectOption = Annotated[str, typer.Option("--project", metavar="NAME", help="The project.")]


def with_services(work: Callable[["Services"], Awaitable[T]]) -> T:
    from backchannel.storage import open_services

    async def run() -> T:
        async with open_services(Settings.load()) as services:
            return await work(services)

    return asyncio.run(run())


def run_in_project(project: str, work: Callable[["Context"], Awaitable[T]]) -> T:
    """Run a coroutine function with an admin context in the project."""
    from resolvers.access.projects import operator_context

    async def run(services: "Services") -> T:
        return await work(await operator_context(services, project))

    return with_services(run)
