"""The sizes of stored reports. Jobs and streams use them to limit the bytes that each step reads."""

from collections.abc import Sequence
from uuid import UUID

from db.core.session import Session
from db.feedback.filters import IN_PROJECT
from domain.feedback.chunks import CHUNK_BYTES, chunks

# The size of the row of `mcp_feedback f`, uncompressed. The values that can be large are counted in `content_bytes`, so
# working it out reads none of them.
SIZE_SQL = """(f.content_bytes + coalesce(octet_length(f.resolution_notes), 0)
    + coalesce(octet_length(f.stack::text), 0) + coalesce(octet_length(f.argument_types::text), 0))"""


def in_first_chunk_sql(order: str, limit: int = CHUNK_BYTES) -> str:
    """Return a window expression that is true for the rows of `f` that `chunks` would put first."""
    window = f"OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING)"
    return f"(coalesce(sum({SIZE_SQL}) {window}, 0) <= {limit:d} OR row_number() {window} = 1)"


async def chunk_ids(session: Session, project_id: int, ids: Sequence[UUID], added_bytes: int = 0) -> list[list[UUID]]:
    """Split the ids into chunks, in their order. `added_bytes` is what the job will write to each report."""
    query = f"SELECT f.id, {SIZE_SQL} FROM mcp_feedback f WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b)"
    sizes = dict(await session.fetch_tuples(query, {"project": project_id, "ids": list(ids)}))
    return list(chunks(ids, lambda id: sizes.get(id, 0) + added_bytes))
