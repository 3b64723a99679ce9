"""REST routes that list and undo bulk changes."""

from starlette.requests import Request

from domain.access.keys import Scope
from domain.changes import RecentChanges, UndoResult
from resolvers.changes.undo import recent_changes, undo_change
from resolvers.context import Context
from rest.operations import operation, under_both_prefixes


@operation("GET", "", "list_changes", "List recent bulk changes", Scope.READ, result=RecentChanges)
async def _list(ctx: Context, request: Request) -> RecentChanges:
    return await recent_changes(ctx)


@operation("POST", "/{id}/undo", "undo_change", "Undo a bulk change", Scope.TRIAGE, result=UndoResult)
async def _undo(ctx: Context, request: Request) -> UndoResult:
    return await undo_change(ctx, request.path_params["id"])


OPERATIONS = under_both_prefixes("changes", _list, _undo)
