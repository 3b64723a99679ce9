"""The MCP endpoints, their tools and their routes."""

from dataclasses import replace
from functools import cache

from starlette.routing import BaseRoute, Route

from domain.access.keys import Scope
from domain.common.policy import Policy
from mcp_bridge.http import EndpointApp, EndpointFinder
from mcp_bridge.instructions import instructions_for
from mcp_bridge.tools import messages, owners, reputation
from mcp_bridge.tools.base import Endpoint
from mcp_bridge.tools.diagnostics import DIAGNOSTICS
from mcp_bridge.tools.intake import submit_tool
from resolvers.context import Services


def endpoints(policy: Policy) -> list[Endpoint]:
    return [
        Endpoint(
            path="/mcp",
            name="backchannel",
            instructions=instructions_for(list(Scope), ask_first=policy.ask_first),
            tools=[submit_tool(ask_first=policy.ask_first), DIAGNOSTICS, *owners.TOOLS],
        ),
        reputation.endpoint(policy),
    ]


def routes(services: Services) -> list[BaseRoute]:
    main, ratings = endpoints(services.policy)
    finders: dict[str, EndpointFinder] = {
        main.path: _finder_by_scope(main, services.policy),
        ratings.path: lambda ctx, parameters: ratings,
        messages.VISITORS_PATH: messages.visitors_endpoint,
    }
    apps = {path: EndpointApp(services, finder) for path, finder in finders.items()}
    # Many clients don't follow a redirect, or drop their key when they do, so both spellings are routes.
    return [Route(path + slash, app) for path, app in apps.items() for slash in ("", "/")]


def _finder_by_scope(endpoint: Endpoint, policy: Policy) -> EndpointFinder:
    """Give each caller the instructions for its scopes. The SDK takes one text for a server."""
    variant = cache(lambda scopes: replace(endpoint, instructions=instructions_for(scopes, ask_first=policy.ask_first)))
    return lambda ctx, parameters: variant(ctx.require().scopes)
