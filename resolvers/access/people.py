"""The accounts of the whole installation. A project's admin has no say over them, since one may span projects."""

from db.access import links, members, people
from db.access.audit import add_entry
from db.core.session import Session
from db.tables.people import PersonRow
from domain.access.keys import Scope
from domain.access.people import RESET_PATH, Member, OneTimeLink, Person, PersonAddress, Removal
from domain.access.sessions import TokenKind
from domain.common.errors import NotFound
from resolvers.access.changes import changing_access
from resolvers.access.members import end_membership, make_link
from resolvers.context import Context
from resolvers.operation import Effect, operation


@operation(Scope.INSTANCE)
async def list_people(ctx: Context) -> list[Person]:
    """List every account of the installation, by address."""
    async with ctx.db.session() as session:
        memberships = await members.find_members(session)
        return [as_person(row, memberships) for row in await people.all_people(session)]


def as_person(row: PersonRow, memberships: list[Member]) -> Person:
    return Person(
        email=row.email,
        has_password=row.password_hash is not None,
        uses_sign_on=row.subject is not None,
        memberships=[each for each in memberships if each.email == row.email],
        created_at=row.created_at,
    )


@operation(Scope.INSTANCE, Effect.DELETES, "removed", audits_itself=True)
async def remove_person(ctx: Context, removal: Removal) -> bool:
    """Take a person out of every project, and delete their account. The answer is false if there was none."""
    async with changing_access(ctx) as session:
        was_invited = await links.drop_links(session, email=removal.email)
        if (person := await people.find_person(session, email=removal.email)) is None:
            return was_invited
        await _record(ctx, session, "remove_person", person.email)
        for member in await members.find_members(session, owner=person.email):
            await end_membership(session, member, force=removal.force)
        await people.bar_from_joining(session, person)
        await people.delete_person(session, person)
    return True


@operation(Scope.INSTANCE, Effect.ADDS, audits_itself=True)
async def reset_person(ctx: Context, given: PersonAddress) -> OneTimeLink:
    """Make a link with which a person chooses a new password. Until it is used, the old one works."""
    async with changing_access(ctx) as session:
        if await people.find_person(session, email=given.email) is None:
            raise NotFound(f"There is no account for {given.email}. Invite them instead.", "email")
        await _record(ctx, session, "reset_person", given.email)
        return await make_link(ctx, session, TokenKind.RESET, RESET_PATH, given.email)


async def _record(ctx: Context, session: Session, action: str, email: str) -> None:
    for project_id in {ctx.project_id, *(each.project_id for each in await members.find_members(session, owner=email))}:
        await add_entry(session, project_id, ctx.require().name, action, email)
