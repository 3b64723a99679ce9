"""A project's members: inviting them, changing their roles and removing them."""

from db.access import links, members, people
from db.access.audit import add_entry
from db.core.session import Session
from domain.access.keys import Scope
from domain.access.people import (
    INVITATION_PATH,
    Invitation,
    InvitationRequest,
    Member,
    MemberUpdate,
    OneTimeLink,
    Removal,
    Role,
)
from domain.access.sessions import TokenKind, new_token
from domain.common.errors import InvalidInput, NotFound
from resolvers.access.changes import changing_access, chosen_project
from resolvers.context import Context
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def list_members(ctx: Context) -> list[Member]:
    """List the people who have a role in the project, by address."""
    async with ctx.db.session() as session:
        return await members.find_members(session, project_id=ctx.project_id)


@operation(Scope.ADMIN)
async def list_invitations(ctx: Context) -> list[Invitation]:
    """List the project's invitations that can still be accepted."""
    async with ctx.db.session() as session:
        rows = await links.working_links(session, project_id=ctx.project_id)
    return [
        Invitation(email=row.email, role=row.role, invited_by=row.made_by, expires_at=row.expires_at) for row in rows
    ]


@operation(Scope.ADMIN, Effect.ADDS, audits_itself=True)
async def invite_member(ctx: Context, request: InvitationRequest) -> OneTimeLink:
    """Make a link with which a person joins the project. It replaces any earlier link for their address."""
    async with changing_access(ctx) as session:
        project_id = await chosen_project(ctx, session, request.project)
        if await members.find_members(session, project_id=project_id, owner=request.email):
            raise InvalidInput(f"{request.email} is a member already. Change their role instead.", "email")
        await add_entry(session, project_id, ctx.require().name, "invite_member", f"{request.email} as {request.role}")
        return await make_link(
            ctx, session, TokenKind.INVITATION, INVITATION_PATH, request.email, project_id, request.role
        )


async def make_link(
    ctx: Context,
    session: Session,
    kind: TokenKind,
    path: str,
    email: str,
    project_id: int | None = None,
    role: Role | None = None,
) -> OneTimeLink:
    caller, token = ctx.require(), new_token()
    columns = {"digest": kind.digest(token), "role": role, "made_by": caller.name, "made_by_key": caller.key_id}
    expires_at = await links.put_link(session, kind.lifetime, email, project_id, **columns)
    return OneTimeLink(url=f"{ctx.services.policy.public_url}{path}?token={token}", expires_at=expires_at)


@operation(Scope.ADMIN, Effect.UPDATES, audits_itself=True)
async def update_member(ctx: Context, update: MemberUpdate) -> Member:
    """Change a member's role. A demotion ends their sessions, invitations, grants and keys, as a removal does."""
    project_id, by = ctx.project_id, ctx.require().name
    async with changing_access(ctx) as session:
        if not (found := await members.find_members(session, project_id=project_id, owner=update.email)):
            raise NotFound(f"{update.email} is no member of this project. Invite them, with the new role.", "email")
        [member] = found
        if update.role is member.role:
            return member
        if update.role.is_below(member.role):
            await end_membership(session, member, force=update.force)
            await members.add_member(session, project_id, member.email, update.role, by)
        else:
            await members.promote(session, member, update.role, by)
        await add_entry(session, project_id, by, "update_member", f"{member.email} from {member.role} to {update.role}")
        [changed] = await members.find_members(session, project_id=project_id, owner=update.email)
    return changed


@operation(Scope.ADMIN, Effect.DELETES, "removed", audits_itself=True)
async def remove_member(ctx: Context, removal: Removal) -> bool:
    """Take a person out of the project, or withdraw their invitation. The answer is false if there was neither.

    Their sessions, streams, invitations, OAuth grants and keys end within 5 seconds. Keys that can only submit stay,
    and are marked for review.
    """
    async with changing_access(ctx) as session:
        found = await members.find_members(session, project_id=ctx.project_id, owner=removal.email)
        for member in found:
            await end_membership(session, member, force=removal.force)
        is_removed = await links.drop_links(session, project_id=ctx.project_id, email=removal.email) or bool(found)
        if is_removed:
            await add_entry(session, ctx.project_id, ctx.require().name, "remove_member", removal.email)
    return is_removed


async def end_membership(session: Session, member: Member, *, force: bool) -> None:
    admins = [
        each for each in await members.find_members(session, project_id=member.project_id) if each.role is Role.ADMIN
    ]
    if admins == [member] and not force:
        raise InvalidInput(
            f"{member.email} is the last admin of {member.project}. Make another member an admin first, or use force.",
            "email",
        )
    await members.end_membership(session, member)
    if person := await people.find_person(session, email=member.email):
        await people.end_sessions(session, person_id=person.id)
        await people.bar_from_joining(session, person)


async def member_addresses(ctx: Context) -> list[str]:
    return [member.email for member in await list_members(ctx)]


async def checked_assignee(ctx: Context, assignee: str) -> str:
    """Return the address of the member that `assignee` names. In a project with no members, any text will do."""
    if not (addresses := await member_addresses(ctx)):
        return assignee
    if (address := assignee.lower()) not in addresses:
        raise InvalidInput(f"assignee must be a member's address, such as {', '.join(addresses[:10])}.", "assignee")
    return address
