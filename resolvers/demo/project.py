"""Create the demo project, and sign visitors in to it."""

from db.access import keys, projects
from domain.access.keys import Key, KeyRequest, Scope, digest_of, new_secret
from domain.access.sessions import TokenKind
from domain.common.errors import InvalidInput, NotFound
from resolvers.access.projects import operator_context
from resolvers.access.sessions import issue_token
from resolvers.context import Context, Services
from resolvers.demo.calls import seed_calls
from resolvers.demo.messages import seed_messages
from resolvers.demo.ratings import seed_ratings
from resolvers.demo.reports import seed_reports

DEMO_PROJECT = "demo"
_KEY_SOURCE = "demo"
# These keys' secrets are discarded, so only sessions can use them. Anyone who reaches the server can be a guest.
_GUEST = KeyRequest(name="demo guest", scopes=(Scope.TRIAGE,))
_OWNER = KeyRequest(name="demo owner", scopes=(Scope.ADMIN,))


async def prepare_demo(services: Services) -> None:
    """Create the project on the first start, and extend its history to the present on every start."""
    async with services.db.transaction() as session:
        is_new = await projects.add_project(session, DEMO_PROJECT)
        project = await projects.find_project(session, DEMO_PROJECT)
        assert project is not None
        await projects.lock_keys(session, project.id)
        if not is_new and not await keys.has_key_from_source(session, project.id, _KEY_SOURCE):
            raise InvalidInput(
                f"A project named {DEMO_PROJECT} exists, and --demo did not make it. "
                "Start without --demo, or with another BACKCHANNEL_DATA_DIR or database."
            )
        active = await keys.active_keys(session, project.id)
        for request in (_GUEST, _OWNER):
            if _find_key(request, active) is None:
                await keys.add_key(session, project.id, request, digest_of(new_secret()), _KEY_SOURCE)
    ctx = await operator_context(services, DEMO_PROJECT)
    # These run at every start, so each must be idempotent.
    for seed in (seed_reports, seed_calls, seed_messages, seed_ratings):
        await seed(ctx)


async def create_guest_session(ctx: Context) -> str:
    """Return a session token that can read and triage the demo project. The caller needs no key."""
    return await _issue_demo_token(ctx.services, _GUEST, TokenKind.SESSION)


async def make_owner_link(services: Services) -> str:
    return await _issue_demo_token(services, _OWNER, TokenKind.LINK)


async def _issue_demo_token(services: Services, request: KeyRequest, kind: TokenKind) -> str:
    if services.policy.demo:
        project_id = (await operator_context(services, DEMO_PROJECT)).require().project_id
        async with services.db.transaction() as session:
            key = _find_key(request, await keys.active_keys(session, project_id))
        if key is not None:
            return await issue_token(services, project_id, key.id, kind)
    raise NotFound("The demo is closed. Start the server with --demo to open it.")


def _find_key(request: KeyRequest, candidates: list[Key]) -> Key | None:
    return next((key for key in candidates if (key.name, tuple(key.scopes)) == (request.name, request.scopes)), None)
