"""The MCP endpoints, their tools and their routes."""

from starlette.routing import BaseRoute, Route

from backchannel_client.tools import instructions
from domain.common.policy import Policy
from mcp_bridge.http import EndpointApp, EndpointFinder
from mcp_bridge.tools import calls, changes, diagnostics, feedback, issues, merging, messages, reputation
from mcp_bridge.tools.base import Endpoint
from resolvers.context import Services


def endpoints(policy: Policy) -> list[Endpoint]:
    return [
        Endpoint(
            path="/mcp",
            name="backchannel",
            instructions=instructions(ask_first=policy.ask_first),
            tools=[
                feedback.submit_tool(ask_first=policy.ask_first),
                *diagnostics.TOOLS,
                *feedback.TOOLS,
                *messages.TOOLS,
                *feedback.TRIAGE_TOOLS,
                *issues.TOOLS,
                *calls.TOOLS,
                *merging.TOOLS,
                *changes.TOOLS,
            ],
        ),
        reputation.endpoint(policy),
    ]


def routes(services: Services) -> list[BaseRoute]:
    finders = {endpoint.path: _constant_finder(endpoint) for endpoint in endpoints(services.policy)}
    finders[messages.VISITORS_PATH] = messages.visitors_endpoint
    apps = {path: EndpointApp(services, finder) for path, finder in finders.items()}
    # Many clients don't follow a redirect, or drop their key when they do, so both spellings are routes.
    return [Route(path + slash, app) for path, app in apps.items() for slash in ("", "/")]


def _constant_finder(endpoint: Endpoint) -> EndpointFinder:
    return lambda ctx, parameters: endpoint
