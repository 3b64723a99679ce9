"""Create the initial keys and build the banner that `serve` prints at start-up."""

import json
import logging
import sys

from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings
from db.core.database import Database
from domain.common.errors import Forbidden, Unauthenticated
from domain.common.policy import VERSION
from resolvers.access.authentication import authenticate
from resolvers.access.projects import FirstKeys, activate_admin_key, make_first_keys
from resolvers.access.sessions import make_link
from resolvers.context import Origin, Services
from resolvers.demo.project import make_owner_link, prepare_demo

logger = logging.getLogger("backchannel")

# Keep braces out of these lines, so that the banner's first brace starts the MCP client's configuration.
_JOIN_LINES = [
    "To add the channel to your MCP server, set BACKCHANNEL_URL and BACKCHANNEL_KEY, and use backchannel-client:",
    "",
    "  Python      Backchannel(count_calls=True).attach(server)",
    "  TypeScript  instrument(server), with the option countCalls: true",
    "  Any stdio   backchannel-wrap --count-calls -- YOUR_COMMAND",
]


async def welcome(settings: Settings, database_url: str, address: str) -> str:
    async with Database(database_url).opened() as db:
        services = Services(db, settings.policy())
        if settings.demo:
            await prepare_demo(services)
        if settings.admin_key is not None:
            if not await activate_admin_key(services, settings.admin_key.get_secret_value()):
                logger.warning("BACKCHANNEL_ADMIN_KEY is a key that was revoked, so it is refused. Set a new value.")
            first = None
        else:
            first = await make_first_keys(services)
        saved = _save_access(settings, address, first)
        sign_in = await _sign_in_lines(services, settings)
    keys = _key_lines(settings, first, saved)
    return "\n".join([*_address_lines(settings, address), "", *_JOIN_LINES, "", *keys, "", *sign_in])


async def _sign_in_lines(services: Services, settings: Settings) -> list[str]:
    """Return sign-in links only when stdout is a terminal, because other output ends up in logs."""
    login = f"{settings.public_url}/login"
    if not sys.stdout.isatty():
        return [f"To see the demo, open {login} and choose: Explore the demo", ""] if settings.demo else []
    tokens = {"Your project": await _admin_link_token(services, settings)}
    if settings.demo:
        tokens["The demo"] = await make_owner_link(services)
    links = [f"  {name:<12}  {login}?token={token}" for name, token in tokens.items() if token]
    return ["To sign in, open a link. Each works once, within an hour:", "", *links, ""] if links else []


async def _admin_link_token(services: Services, settings: Settings) -> str | None:
    """Return a sign-in token for the configured or saved admin key, or None if neither is active."""
    if settings.admin_key is not None:
        secret = settings.admin_key.get_secret_value()
    elif saved := SavedAccess.load(settings.data_dir):
        secret = saved.admin_key
    else:
        return None
    try:
        return await make_link(await authenticate(services, secret, Origin()))
    except (Unauthenticated, Forbidden):
        return None


def _save_access(settings: Settings, address: str, first: FirstKeys | None) -> bool:
    """Save the first start's keys and the current address. Return whether the data folder holds the keys."""
    if first is not None:
        access = SavedAccess(url=address, admin_key=first.admin, submit_key=first.submit)
    elif earlier := SavedAccess.load(settings.data_dir):
        access = earlier.model_copy(update={"url": address})
    else:
        return False
    try:
        access.save(settings.data_dir)
    except OSError as error:
        logger.warning("cannot save the keys in %s: %s", settings.data_dir, error.strerror)
        return False
    return True


def _address_lines(settings: Settings, address: str) -> list[str]:
    url = settings.public_url
    return [
        f"Backchannel {VERSION} is serving at {address}",
        "",
        f"  Dashboard  {url}/",
        f"  GraphQL    {url}/graphql",
        f"  REST       {url}/api/feedback",
        f"  MCP        {url}/mcp",
    ]


def _key_lines(settings: Settings, first: FirstKeys | None, saved: bool) -> list[str]:
    path = SavedAccess.path(settings.data_dir)
    if first is not None:
        return [
            f"These keys are shown only once{f', and are kept in {path}' if saved else ''}:",
            "",
            f"  Admin key (for you)      {first.admin}",
            f"  Submit key (for agents)  {first.submit}",
            "",
            "To connect an agent, give its MCP client this:",
            _mcp_client_config(_http_server_entry(settings, first.submit)),
        ]
    if saved:
        # The stdio bridge reads the submit key from the data folder, so the key need not be shown again.
        bridge = {
            "command": sys.executable,
            "args": ["-m", "backchannel", "mcp"],
            "env": {"BACKCHANNEL_DATA_DIR": str(settings.data_dir.absolute())},
        }
        return [
            f"The keys are in {path}. To connect an agent on this machine, give its MCP client this:",
            _mcp_client_config(bridge),
        ]
    return [
        "To connect an agent, make a key with `backchannel key create --scope submit`, and give its MCP client this:",
        _mcp_client_config(_http_server_entry(settings, "SUBMIT_KEY")),
    ]


def _http_server_entry(settings: Settings, key: str) -> dict[str, object]:
    return {"type": "http", "url": f"{settings.public_url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}


def _mcp_client_config(server: object) -> str:
    return "\n" + json.dumps({"mcpServers": {"backchannel": server}}, indent=2)
