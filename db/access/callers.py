"""Resolve the digests of keys and dashboard sessions to callers."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ARRAY, LargeBinary, any_, bindparam, func
from sqlmodel import col, select
from sqlmodel.sql.expression import Select

from db.core.session import Session
from db.tables.keys import KeyRow, ProjectRow
from db.tables.sessions import SessionRow
from domain.access.keys import Caller, Key, with_implied_scopes


def _select_callers(digest: Any) -> Select[Any, KeyRow, str]:
    return (
        select(digest, KeyRow, ProjectRow.name)
        .join_from(KeyRow, ProjectRow)
        .where(digest == any_(bindparam("digests", type_=ARRAY(LargeBinary))), col(KeyRow.revoked_at).is_(None))
    )


_BY_KEY = _select_callers(KeyRow.digest)
_BY_SESSION = _select_callers(SessionRow.digest).join_from(KeyRow, SessionRow).where(SessionRow.expires_at > func.now())


async def find_callers(session: Session, digests: Collection[bytes]) -> dict[bytes, Caller]:
    """Return a caller for each digest that belongs to an active key, or to an unexpired session of one."""
    callers: dict[bytes, Caller] = {}
    for query in (_BY_KEY, _BY_SESSION):
        if remaining := [digest for digest in digests if digest not in callers]:
            for digest, row, project in await session.exec(query, params={"digests": remaining}):
                key = Key.model_validate(row, from_attributes=True)
                callers[digest] = Caller(row.project_id, project, key, row.digest, with_implied_scopes(key.scopes))
    return callers
