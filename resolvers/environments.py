from db.environments import environment_names
from domain.access.keys import Scope
from resolvers.context import Context

_MAX_LISTED = 50


async def list_environments(ctx: Context) -> list[str]:
    """Return the environments with the most reports, and those whose calls arrived last."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await environment_names(session, project_id, _MAX_LISTED)
