"""People's places in projects. Each is a row of `api_keys` whose secret nobody has."""

from sqlalchemy import update
from sqlmodel import col, select

from db.access.keys import add_key, revoke_key
from db.core.scope import in_project
from db.core.session import Session
from db.tables.keys import KeyRow, ProjectRow
from domain.access.keys import MEMBERSHIP, KeyRequest, Scope, digest_of, new_secret
from domain.access.people import Member, Role


async def find_members(session: Session, **columns: object) -> list[Member]:
    """Return the memberships of a `project_id`, of an `owner`, or of both."""
    active = select(KeyRow, ProjectRow.name).filter_by(source=MEMBERSHIP, revoked_at=None, **columns)
    rows = await session.exec(active.join(ProjectRow).order_by(col(KeyRow.owner), col(KeyRow.project_id)))
    return [
        Member(
            email=row.name,
            project=project,
            role=Role.with_scope(row.scopes[0]),
            invited_by=row.created_by,
            created_at=row.created_at,
            project_id=row.project_id,
            key_id=row.id,
        )
        for row, project in rows
    ]


async def add_member(session: Session, project_id: int, email: str, role: Role, invited_by: str | None) -> None:
    request = KeyRequest(name=email, scopes=(role.scope,))
    await add_key(session, project_id, request, digest_of(new_secret()), MEMBERSHIP, owner=email, created_by=invited_by)


async def promote(session: Session, member: Member, role: Role, by: str) -> None:
    own_row = update(KeyRow).where(in_project(KeyRow, member.project_id)).filter_by(id=member.key_id)
    await session.exec(own_row.values(scopes=[role.scope], created_by=by))


async def end_membership(session: Session, member: Member) -> None:
    """Revoke the membership, and the person's keys and grants in its project.

    Keys that can only submit ship inside products, so they stay, marked for review.
    """
    theirs = (
        in_project(KeyRow, member.project_id),
        col(KeyRow.owner) == member.email,
        col(KeyRow.revoked_at).is_(None),
    )
    only_submits = (col(KeyRow.scopes) == [Scope.SUBMIT.value]) & col(KeyRow.granted_by).is_(None)
    await session.exec(update(KeyRow).where(*theirs, only_submits).values(owner=None, needs_review=True))
    for key_id in (await session.exec(select(KeyRow.id).where(*theirs))).all():
        await revoke_key(session, member.project_id, key_id)
