"""The demo project, and the ways into it."""

from collections.abc import Awaitable, Callable

from db.access import keys, projects
from domain.access.keys import Key, KeyRequest, Scope, digest_of, new_secret
from domain.access.sessions import TokenKind
from domain.common.errors import InvalidInput, NotFound
from resolvers.access.projects import as_operator
from resolvers.access.sessions import issue_token
from resolvers.context import Context, Services
from resolvers.demo.messages import seed_messages
from resolvers.demo.ratings import seed_ratings
from resolvers.demo.reports import seed_reports

DEMO_PROJECT = "demo"

# Each runs at every start, as the project's operator, so it must add nothing twice.
SEEDERS: list[Callable[[Context], Awaitable[None]]] = [
    seed_reports,
    seed_messages,
    seed_ratings,
]

_FROM_DEMO = "demo"
# Nobody holds their secrets: they are used through sessions alone. Anyone who can reach the server may be a guest.
_GUEST = KeyRequest(name="demo guest", scopes=(Scope.TRIAGE,))
_OWNER = KeyRequest(name="demo owner", scopes=(Scope.ADMIN,))


async def prepare_demo(services: Services) -> None:
    """Makes the project on the first start, and brings its history up to the present on each."""
    async with services.db.transaction() as session:
        is_new = await projects.add_project(session, DEMO_PROJECT)
        project = await projects.find_project(session, DEMO_PROJECT)
        assert project is not None
        await projects.lock_keys(session, project.id)
        if not is_new and not await keys.ever_had_key_from(session, project.id, _FROM_DEMO):
            raise InvalidInput(
                f"A project named {DEMO_PROJECT} exists, and --demo did not make it. "
                "Start without --demo, or with another BACKCHANNEL_DATA_DIR or database."
            )
        in_force = await keys.active_keys(session, project.id)
        for request in (_GUEST, _OWNER):
            if _key_like(request, in_force) is None:
                await keys.add_key(session, project.id, request, digest_of(new_secret()), _FROM_DEMO)
    ctx = await as_operator(services, DEMO_PROJECT)
    for seed in SEEDERS:
        await seed(ctx)


async def admit_guest(ctx: Context) -> str:
    """A session that can read and triage the demo project. It needs no key."""
    return await _token(ctx.services, _GUEST, TokenKind.SESSION)


async def make_owner_link(services: Services) -> str:
    return await _token(services, _OWNER, TokenKind.LINK)


async def _token(services: Services, request: KeyRequest, kind: TokenKind) -> str:
    if services.policy.demo:
        project_id = (await as_operator(services, DEMO_PROJECT)).require().project_id
        async with services.db.transaction() as session:
            key = _key_like(request, await keys.active_keys(session, project_id))
        if key is not None:
            return await issue_token(services, project_id, key.id, kind)
    raise NotFound("The demo is closed. Start the server with --demo to open it.")


def _key_like(request: KeyRequest, among: list[Key]) -> Key | None:
    return next((key for key in among if (key.name, tuple(key.scopes)) == (request.name, request.scopes)), None)
