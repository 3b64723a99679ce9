"""Single sign-on. Authlib is slow to import, so its module loads on first use."""

import asyncio
from functools import cache
from secrets import compare_digest
from typing import TYPE_CHECKING

from db.access import links, members, people
from db.access.audit import add_entry
from db.access.projects import find_project
from db.core.session import Session
from db.tables.people import PersonRow
from domain.access.people import Role
from domain.access.sign_on import CALLBACK_PATH, Attempt, Identity, SignOnConfig
from domain.common.errors import Forbidden, NotFound, Unauthenticated
from resolvers.access.accounts import join, record, require_person, start_session
from resolvers.access.changes import changing_access
from resolvers.context import Context

if TYPE_CHECKING:
    from providers.openid import OpenIdProvider


async def begin_sign_on(ctx: Context) -> tuple[str, Attempt]:
    return await (await _provider(ctx)).begin()


async def finish_sign_on(ctx: Context, attempt: Attempt, state: str, code: str, connecting: str | None = None) -> str:
    """Return a session's token. `connecting` is a session of an account that is to use this identity from now on."""
    if not compare_digest(state.encode(errors="replace"), attempt.state.encode(errors="replace")):
        raise Unauthenticated("This sign-on was not begun in this browser. Try again.")
    identity = await (await _provider(ctx)).finish(code, attempt)
    async with changing_access(ctx) as session:
        person = await people.find_person(session, issuer=identity.issuer, subject=identity.subject)
        if connecting:
            person = await _connect(session, await require_person(session, connecting), identity, person)
        person = person or await _admit(session, _config(ctx), identity)
        if identity.email == person.email:
            for link in await links.working_links(session, email=person.email):
                if link.project_id is not None:
                    await join(session, link)
        return await start_session(ctx, session, person, "single sign-on")


async def _connect(session: Session, person: PersonRow, identity: Identity, holder: PersonRow | None) -> PersonRow:
    if holder and holder.id != person.id:
        raise Forbidden("That sign-on belongs to another account.")
    await people.update_person(session, person.id, issuer=identity.issuer, subject=identity.subject)
    await record(session, person.email, "connect_sign_on")
    return person


async def _admit(session: Session, config: SignOnConfig, identity: Identity) -> PersonRow:
    """Make an account for someone who is invited, or whose domain is allowed."""
    if (email := identity.email) is None:
        raise Forbidden("The provider has not verified your e-mail address, so it cannot be matched to an invitation.")
    if await people.find_person(session, email=email):
        raise Forbidden(
            f"{email} has an account that does not use this sign-on. Sign in to it, and connect the two there."
        )
    invited_to = {link.project_id for link in await links.working_links(session, email=email)}
    may_join = config.admits(email) and not await people.is_barred(session, identity)
    if not (invited_to or may_join):
        raise Forbidden(f"{email} has no invitation. Ask an admin for one.")
    for name in config.projects if may_join else ():
        if (project := await find_project(session, name)) and project.id not in invited_to:
            await members.add_member(session, project.id, email, Role.VIEWER, None)
            await add_entry(session, project.id, email, "join", f"as {Role.VIEWER}, by their domain")
    return await people.add_person(session, email, issuer=identity.issuer, subject=identity.subject)


def _config(ctx: Context) -> SignOnConfig:
    if config := ctx.services.policy.sign_on:
        return config
    raise NotFound("This server has no single sign-on. Its operator can set BACKCHANNEL_OIDC_ISSUER.")


async def _provider(ctx: Context) -> "OpenIdProvider":
    return await asyncio.to_thread(_load_provider, _config(ctx), ctx.services.policy.public_url + CALLBACK_PATH)


@cache
def _load_provider(config: SignOnConfig, redirect_uri: str) -> "OpenIdProvider":
    from providers.openid import OpenIdProvider

    return OpenIdProvider(config, redirect_uri)
