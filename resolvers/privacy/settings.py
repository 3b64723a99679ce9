"""A project's settings for scrubbing and retention."""

from db.access import projects
from domain.access.keys import Project, ProjectUpdate, Scope
from resolvers.context import Context
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def get_project(ctx: Context) -> Project:
    """Get this project, with its settings."""
    async with ctx.db.session() as session:
        return await projects.get_project(session, ctx.project_id)


@operation(Scope.ADMIN, Effect.UPDATES)
async def update_project(ctx: Context, update: ProjectUpdate) -> Project:
    """Change this project's settings, within 5 seconds. What is left out is kept."""
    async with ctx.db.session() as session:
        await projects.set_settings(session, ctx.project_id, update)
    await ctx.services.key_cache.recheck()
    return await get_project(ctx)
