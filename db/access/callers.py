"""Resolve the digests of keys, dashboard sessions and OAuth access tokens to callers."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ARRAY, LargeBinary, any_, bindparam, func
from sqlmodel import col, select
from sqlmodel.sql.expression import Select

from db.core.session import Session
from db.tables.keys import KeyRow, ProjectRow
from db.tables.oauth import OAuthTokenRow
from db.tables.people import PersonRow, PersonSessionRow
from db.tables.sessions import SessionRow
from domain.access.grants import OAuthTokenKind
from domain.access.keys import MEMBERSHIP, Caller, Key, Scope, with_implied_scopes
from domain.access.sessions import DIGEST_SIZE
from domain.privacy.scrubbing import Privacy


def _select_callers(digest: Any, scopes: Any = KeyRow.scopes) -> Select[Any, Any, KeyRow, ProjectRow]:
    return (
        select(digest, scopes, KeyRow, ProjectRow)
        .join_from(KeyRow, ProjectRow)
        .where(digest == any_(bindparam("digests", type_=ARRAY(LargeBinary))), col(KeyRow.revoked_at).is_(None))
    )


_BY_KEY = _select_callers(KeyRow.digest)
_BY_SESSION = _select_callers(SessionRow.digest).join_from(KeyRow, SessionRow).where(SessionRow.expires_at > func.now())
_BY_ACCESS_TOKEN = (
    _select_callers(OAuthTokenRow.digest, OAuthTokenRow.scopes)
    .join_from(KeyRow, OAuthTokenRow)
    .where(OAuthTokenRow.kind == OAuthTokenKind.ACCESS, OAuthTokenRow.expires_at > func.now())
)
_BY_PERSON = (
    _select_callers(PersonSessionRow.digest)
    .join_from(KeyRow, PersonRow, col(KeyRow.owner) == PersonRow.email)
    .join_from(PersonRow, PersonSessionRow)
    .where(KeyRow.source == MEMBERSHIP, PersonSessionRow.expires_at > func.now())
    .order_by(col(KeyRow.project_id))
)


async def find_callers(session: Session, digests: Collection[bytes]) -> dict[bytes, Caller]:
    """Return a caller for each digest that belongs to an active key, or to an unexpired session or token of one."""
    callers = await _find_people(session, [digest for digest in digests if len(digest) > DIGEST_SIZE])
    for query in (_BY_KEY, _BY_SESSION, _BY_ACCESS_TOKEN):
        if remaining := [digest for digest in digests if len(digest) == DIGEST_SIZE and digest not in callers]:
            for digest, scopes, row, project in await session.exec(query, params={"digests": remaining}):
                callers[digest] = _caller(scopes, row, project)
    return callers


async def _find_people(session: Session, digests: Collection[bytes]) -> dict[bytes, Caller]:
    """These digests are those of `person_digest`. One that names no project stands for the person's oldest."""
    callers: dict[bytes, Caller] = {}
    sessions = list({digest[:DIGEST_SIZE] for digest in digests})
    for digest, scopes, row, project in (
        await session.exec(_BY_PERSON, params={"digests": sessions}) if sessions else ()
    ):
        for name in (project.name, ""):
            callers.setdefault(digest + f"/{name}".encode(), _caller(scopes, row, project))
    return callers


def _caller(scopes: list[str], row: KeyRow, project: ProjectRow) -> Caller:
    key = Key.model_validate(row, from_attributes=True)
    privacy = Privacy(project.hash_key, project.scrub_personal_data)
    return Caller(row.project_id, project.name, key, row.digest, with_implied_scopes(map(Scope, scopes)), privacy)
