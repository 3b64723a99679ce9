"""Reading the audit log. `@operation` writes most of its entries."""

from functools import partial

from db.access.audit import newest_entries
from domain.access.audit import AuditEntry
from domain.access.keys import Scope
from domain.common.cursors import decode_time_and_id, encode_time_and_id
from domain.common.paging import Page, PageRequest
from resolvers.context import Context
from resolvers.operation import operation


@operation(Scope.ADMIN)
async def list_audit_log(ctx: Context, request: PageRequest) -> Page[AuditEntry]:
    """List sign-ins, deletions, exports, and changes to members, keys and settings, newest first."""
    keyset = request.keyset(partial(decode_time_and_id, "audit", ctx.project_id))
    async with ctx.db.session() as session:
        rows = await newest_entries(session, ctx.project_id, keyset)
    return Page.of(rows, request, lambda entry: encode_time_and_id("audit", ctx.project_id, entry.at, entry.id))
