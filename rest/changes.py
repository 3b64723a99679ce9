"""Reading a bulk change from a request, and the routes that list and undo such changes."""

from typing import TypeVar

from starlette.requests import Request

from domain.access.keys import Scope
from domain.changes import BulkSelection, RecentChanges, UndoResult
from domain.common.errors import InvalidInput
from resolvers.changes.undo import recent_changes, undo_change
from resolvers.context import Context
from rest.operations import operation, under_both_prefixes
from transport.bodies import read_json

Selection = TypeVar("Selection", bound=BulkSelection)


async def read_bulk_change(request: Request, model: type[Selection]) -> Selection:
    # Other routes take their filter from the query string, where this one would ignore it and change too much.
    names = [name.partition(".")[0] for name in request.query_params]
    if any(model.field_named(name) or model.filter_model.field_named(name) for name in names):
        raise InvalidInput("A bulk update takes its criteria and options in the body, not in the URL.", "filter")
    return model.parse(await read_json(request))


@operation("GET", "", "list_changes", "List recent bulk changes", Scope.READ, result=RecentChanges)
async def _list(ctx: Context, request: Request) -> RecentChanges:
    return await recent_changes(ctx)


@operation("POST", "/{id}/undo", "undo_change", "Undo a bulk change", Scope.TRIAGE, result=UndoResult)
async def _undo(ctx: Context, request: Request) -> UndoResult:
    return await undo_change(ctx, request.path_params["id"])


OPERATIONS = under_both_prefixes("changes", _list, _undo)
