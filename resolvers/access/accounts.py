"""What a person does with their own account. Each function that signs them in returns the new session's token."""

from contextlib import suppress
from typing import NamedTuple

from db.access import links, members, people
from db.access.audit import add_entry
from db.access.keys import active_keys, revoke_key
from db.access.projects import project_name
from db.core.session import Session
from db.tables.people import LinkRow, PersonRow
from domain.access.keys import Key
from domain.access.people import (
    ATTEMPT_WINDOW,
    MAX_ATTEMPTS_FROM_ADDRESS,
    MAX_ATTEMPTS_ON_ACCOUNT,
    MAX_PASSWORD,
    Person,
    Role,
    check_password,
)
from domain.access.sessions import TokenKind, new_token
from domain.common.errors import Forbidden, NotFound, RateLimited, Unauthenticated, Unavailable
from domain.common.identifiers import as_uuid
from domain.feedback.repairs import storable
from providers.passwords import hash_password, is_password
from resolvers.access.changes import changing_access
from resolvers.access.people import as_person
from resolvers.context import Context

_WRONG = "The address or the password is wrong."


class OpenLink(NamedTuple):
    """What the page of a one-time link shows."""

    email: str
    project: str | None
    role: str | None
    has_account: bool


async def has_passwords(ctx: Context) -> bool:
    """Return whether the sign-in page should ask for one. It must still open while the database is down."""
    with suppress(Unavailable):
        async with ctx.db.session() as session:
            return await people.any_password(session)
    return True


async def signed_in_person(ctx: Context, token: str | None) -> Person | None:
    if not token:
        return None
    async with ctx.db.session() as session:
        row = await people.person_of_session(session, TokenKind.PERSON.digest(token))
        return as_person(row, await members.find_members(session, owner=row.email)) if row else None


async def sign_in_with_password(ctx: Context, email: str, password: str) -> str:
    checked = await _check_password(ctx, storable(email.strip().lower()[:MAX_PASSWORD]), password)
    async with changing_access(ctx) as session:
        return await start_session(ctx, session, await _still_current(session, checked), "password")


async def start_session(ctx: Context, session: Session, person: PersonRow, method: str) -> str:
    if not await record(session, person.email, "sign_in", f"{method}, from {ctx.origin.peer}"):
        raise Forbidden("This account is in no project. Ask an admin for an invitation.")
    token = new_token()
    await people.add_session(session, person.id, TokenKind.PERSON.digest(token), TokenKind.PERSON.lifetime)
    return token


async def record(session: Session, email: str, action: str, target: str = "") -> bool:
    """Add an entry to the audit log of each of the person's projects. Return False if they have none."""
    memberships = await members.find_members(session, owner=email)
    for member in memberships:
        await add_entry(session, member.project_id, email, action, target)
    return bool(memberships)


async def end_session(ctx: Context, token: str) -> None:
    async with changing_access(ctx) as session:
        await people.end_sessions(session, digest=TokenKind.PERSON.digest(token))


async def read_link(ctx: Context, kind: TokenKind, token: str) -> OpenLink:
    async with ctx.db.session() as session:
        link = await _working_link(session, kind, token)
        project = None if link.project_id is None else await project_name(session, link.project_id)
        return OpenLink(link.email, project, link.role, await people.find_person(session, email=link.email) is not None)


async def accept_invitation(ctx: Context, token: str, password: str, session_token: str | None) -> str:
    """Make the account with this password, or else prove to be its owner, by its password or by a session of it.

    The sender of an invitation has its link too, so the link alone must never open an account that exists.
    """
    link, visitor = await read_link(ctx, TokenKind.INVITATION, token), await signed_in_person(ctx, session_token)
    is_signed_in = visitor is not None and visitor.email == link.email
    new_hash = None if link.has_account else await hash_password(check_password(password))
    checked = await _check_password(ctx, link.email, password) if link.has_account and not is_signed_in else None
    async with changing_access(ctx) as session:
        invitation = await _working_link(session, TokenKind.INVITATION, token)
        if checked:
            person = await _still_current(session, checked)
        elif new_hash and not await people.find_person(session, email=link.email):
            person = await people.add_person(session, link.email, password_hash=new_hash)
        elif is_signed_in:
            person = await require_person(session, session_token)
        else:
            raise Unauthenticated("An account with this address has just been made. Enter its password.")
        await join(session, invitation)
        return await start_session(ctx, session, person, "invitation")


async def join(session: Session, invitation: LinkRow) -> None:
    email, project_id, role = invitation.email, invitation.project_id, Role(invitation.role or "")
    assert project_id is not None
    await links.drop_links(session, digest=invitation.digest)
    if not await members.find_members(session, project_id=project_id, owner=email):
        await members.add_member(session, project_id, email, role, invitation.made_by)
        await add_entry(session, project_id, email, "join", f"as {role}, invited by {invitation.made_by}")


async def reset_password(ctx: Context, token: str, password: str) -> str:
    """Set the password, and end the account's sessions."""
    await read_link(ctx, TokenKind.RESET, token)
    new_hash = await hash_password(check_password(password))
    async with changing_access(ctx) as session:
        link = await _working_link(session, TokenKind.RESET, token)
        if (person := await people.find_person(session, email=link.email)) is None:
            raise NotFound("This account has been removed.")
        # Whoever had the old password could have connected a sign-on of their own.
        if person.password_hash:
            await people.update_person(session, person.id, issuer=None, subject=None)
        return await _set_password(ctx, session, person, new_hash, "reset_password")


async def change_password(ctx: Context, session_token: str | None, current: str, password: str) -> str:
    """Set the password, and end the account's other sessions."""
    async with ctx.db.session() as session:
        email = (await require_person(session, session_token)).email
    check_password(password)
    checked, new_hash = await _check_password(ctx, email, current), await hash_password(password)
    async with changing_access(ctx) as session:
        return await _set_password(ctx, session, await _still_current(session, checked), new_hash, "change_password")


async def _set_password(ctx: Context, session: Session, person: PersonRow, new_hash: str, action: str) -> str:
    await people.update_person(session, person.id, password_hash=new_hash)
    await people.end_sessions(session, person_id=person.id)
    await people.forget_attempts(session, person.email)
    await links.drop_links(session, email=person.email, project_id=None)
    await record(session, person.email, action)
    return await start_session(ctx, session, person, "password")


async def sign_out_everywhere(ctx: Context, session_token: str | None) -> None:
    async with changing_access(ctx) as session:
        await people.end_sessions(session, person_id=(await require_person(session, session_token)).id)


async def own_keys(ctx: Context, person: Person) -> list[tuple[str, Key]]:
    """Return the keys and OAuth grants that act for the person, each with its project's name."""
    async with ctx.db.session() as session:
        return [
            (member.project, key)
            for member in person.memberships
            for key in await active_keys(session, member.project_id)
            if key.owner == person.email
        ]


async def revoke_own_key(ctx: Context, session_token: str | None, key_id: str) -> None:
    async with changing_access(ctx) as session:
        email = (await require_person(session, session_token)).email
        for member in await members.find_members(session, owner=email):
            for key in await active_keys(session, member.project_id):
                if (key.id, key.owner) == (as_uuid(key_id), email):
                    await revoke_key(session, member.project_id, key.id)
                    await add_entry(session, member.project_id, email, "revoke_key", key.summary)


async def require_person(session: Session, token: str | None) -> PersonRow:
    if token and (person := await people.person_of_session(session, TokenKind.PERSON.digest(token))):
        return person
    raise Unauthenticated("Sign in with your account.")


async def _working_link(session: Session, kind: TokenKind, token: str) -> LinkRow:
    if found := await links.working_links(session, digest=kind.digest(token)):
        return found[0]
    raise NotFound("This link has been used, withdrawn or replaced, or it has expired. Sign in, or ask for another.")


async def _check_password(ctx: Context, email: str, password: str) -> PersonRow:
    """Return the account if this is its password. The answers are the same whether or not the account exists."""
    # An `email` is in lower case, so none can use up the attempts of a network address.
    address = f"From {ctx.origin.peer}"
    async with ctx.db.session() as session:
        if (
            await people.count_attempt(session, address) > MAX_ATTEMPTS_FROM_ADDRESS
            or await people.count_attempt(session, email) > MAX_ATTEMPTS_ON_ACCOUNT
        ):
            seconds = int(ATTEMPT_WINDOW.total_seconds())
            raise RateLimited(f"Too many attempts have failed. Try again in {seconds // 60} minutes.", seconds)
        person = await people.find_person(session, email=email)
    is_right = await is_password(person.password_hash if person else None, password[: MAX_PASSWORD + 1])
    async with ctx.db.session() as session:
        if not (person and is_right):
            await record(session, email, "sign_in_failed", f"from {ctx.origin.peer}")
            raise Unauthenticated(_WRONG)
        await people.take_back_attempt(session, address)
        await people.forget_attempts(session, email)
    return person


async def _still_current(session: Session, checked: PersonRow) -> PersonRow:
    """A password is checked outside the lock, and may have been changed meanwhile."""
    if person := await people.find_person(session, email=checked.email, password_hash=checked.password_hash or ""):
        return person
    raise Unauthenticated(_WRONG)
