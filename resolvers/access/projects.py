"""Operations that need no key, because the operator has direct access to the database."""

from typing import NamedTuple

from db.access import keys, projects
from db.removals import Removed, was_removed
from domain.access.keys import (
    DEFAULT_PROJECT,
    OPERATOR_KEY_ID,
    Caller,
    Key,
    KeyRequest,
    Project,
    Scope,
    check_project_name,
    digest_of,
    new_secret,
    with_implied_scopes,
)
from domain.common.errors import NotFound
from domain.feedback.triage import SYSTEM
from resolvers.context import Context, Services

_FROM_SETTING = "setting"
_FROM_FIRST_START = "first start"


class FirstKeys(NamedTuple):
    admin: str
    submit: str


async def list_projects(services: Services) -> list[Project]:
    async with services.db.session() as session:
        return await projects.all_projects(session)


async def operator_context(services: Services, name: str) -> Context:
    """Return a context with every scope in the project, for commands and background jobs."""
    async with services.db.session() as session:
        project = await projects.find_project(session, check_project_name(name))
    if project is None:
        raise NotFound(f"There is no project named {name}. Make it with: backchannel project create {name}", "project")
    key = Key(id=OPERATOR_KEY_ID, name=SYSTEM, scopes=[Scope.INSTANCE], created_at=project.created_at)
    return Context(
        services, Caller(project.id, project.name, key, b"", with_implied_scopes(key.scopes), project.privacy)
    )


async def activate_admin_key(services: Services, secret: str) -> bool:
    """Activate the key from `BACKCHANNEL_ADMIN_KEY` in place of any earlier one. Return False if it was revoked."""
    request = KeyRequest(name="admin (setting)", scopes=(Scope.ADMIN,))
    project_id = (await operator_context(services, DEFAULT_PROJECT)).require().project_id
    async with services.db.transaction() as session:
        await projects.lock_keys(session, project_id)
        if await was_removed(session, Removed.KEY, digest_of(secret).hex()):
            return False
        key = await keys.add_key(session, project_id, request, digest_of(secret), _FROM_SETTING)
        await keys.revoke_others_from(session, project_id, _FROM_SETTING, key.id)
    return True


async def make_first_keys(services: Services) -> FirstKeys | None:
    """Create the default project's admin and submit keys on the first start. Return None on later starts."""
    first = FirstKeys(new_secret(), new_secret())
    project_id = (await operator_context(services, DEFAULT_PROJECT)).require().project_id
    async with services.db.transaction() as session:
        await projects.lock_keys(session, project_id)
        if await keys.has_key_from_source(session, project_id, _FROM_FIRST_START):
            return None
        for scope, secret in ((Scope.ADMIN, first.admin), (Scope.SUBMIT, first.submit)):
            request = KeyRequest(name=scope.value, scopes=(scope,))
            await keys.add_key(session, project_id, request, digest_of(secret), _FROM_FIRST_START)
    return first
