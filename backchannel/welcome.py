"""What `serve` sets up and says before it serves."""

import json
import logging
import sys

from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings
from db.core.database import Database
from domain.common.errors import Forbidden, Unauthenticated
from domain.common.policy import VERSION
from resolvers.access.authentication import authenticate
from resolvers.access.projects import FirstKeys, adopt_admin_key, make_first_keys
from resolvers.access.sessions import make_link
from resolvers.context import Origin, Services
from resolvers.demo.project import make_owner_link, prepare_demo

logger = logging.getLogger("backchannel")


async def welcome(settings: Settings, database_url: str, address: str) -> str:
    async with Database(database_url).opened() as db:
        services = Services(db, settings.policy())
        if settings.demo:
            await prepare_demo(services)
        if settings.admin_key is not None:
            await adopt_admin_key(services, settings.admin_key.get_secret_value())
            first = None
        else:
            first = await make_first_keys(services)
        saved = _save(settings, address, first)
        entrances = await _entrances(services, settings)
    return "\n".join([*_addresses(settings, address), "", *_keys(settings, first, saved), "", *entrances])


async def _entrances(services: Services, settings: Settings) -> list[str]:
    """A link that signs in is for a person's eyes only: other output ends up in logs."""
    login = f"{settings.public_url}/login"
    if not sys.stdout.isatty():
        return [f"To see the demo, open {login} and choose: Explore the demo", ""] if settings.demo else []
    tokens = {"Your project": await _admin_link(services, settings)}
    if settings.demo:
        tokens["The demo"] = await make_owner_link(services)
    links = [f"  {name:<12}  {login}?token={token}" for name, token in tokens.items() if token]
    return ["To sign in, open a link. Each works once, within an hour:", "", *links, ""] if links else []


async def _admin_link(services: Services, settings: Settings) -> str | None:
    """None when the server holds no admin key that is still in force."""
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


def _save(settings: Settings, address: str, first: FirstKeys | None) -> bool:
    """Whether the data folder now holds the first start's keys."""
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


def _addresses(settings: Settings, address: str) -> list[str]:
    url = settings.public_url
    return [
        f"Backchannel {VERSION} is serving at {address}",
        "",
        f"  Dashboard  {url}/",
        f"  GraphQL    {url}/graphql",
        f"  REST       {url}/api/feedback",
        f"  MCP        {url}/mcp",
    ]


def _keys(settings: Settings, first: FirstKeys | None, saved: bool) -> list[str]:
    path = SavedAccess.path(settings.data_dir)
    if first is not None:
        return [
            f"These keys are shown only once{f', and are kept in {path}' if saved else ''}:",
            "",
            f"  Admin key (for you)      {first.admin}",
            f"  Submit key (for agents)  {first.submit}",
            "",
            "To connect an agent, give its MCP client this:",
            _configuration(_over_http(settings, first.submit)),
        ]
    if saved:
        # The bridge reads the submit key from the data folder, so this is ready without showing the key again.
        bridge = {
            "command": sys.executable,
            "args": ["-m", "backchannel", "mcp"],
            "env": {"BACKCHANNEL_DATA_DIR": str(settings.data_dir.absolute())},
        }
        return [
            f"The keys are in {path}. To connect an agent on this machine, give its MCP client this:",
            _configuration(bridge),
        ]
    return [
        "To connect an agent, make a key with `backchannel key create --scope submit`, and give its MCP client this:",
        _configuration(_over_http(settings, "SUBMIT_KEY")),
    ]


def _over_http(settings: Settings, key: str) -> dict[str, object]:
    return {"type": "http", "url": f"{settings.public_url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}


def _configuration(server: object) -> str:
    return "\n" + json.dumps({"mcpServers": {"backchannel": server}}, indent=2)
