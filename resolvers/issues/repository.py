"""The project's repository, and the page on which an issue is filed there. Nothing is sent to its host."""

from uuid import UUID

from db.issues.repository import read_repository, write_repository
from domain.access.keys import Scope
from domain.issues.models import IssueBrief, IssueId
from domain.issues.repository import Repository, RepositoryRequest
from resolvers.context import Context
from resolvers.issues.read import get_issue_brief, issue_url
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def get_repository(ctx: Context) -> Repository | None:
    """Get the project's repository, or null if none is set."""
    async with ctx.db.session() as session:
        return await read_repository(session, ctx.project_id)


@operation(Scope.ADMIN, Effect.UPDATES)
async def set_repository(ctx: Context, request: RepositoryRequest) -> Repository | None:
    """Set the project's repository."""
    project_id, repository = ctx.project_id, request.repository()
    async with ctx.db.session() as session:
        await write_repository(session, project_id, repository)
    return repository


async def new_issue_url(ctx: Context, issue_id: UUID) -> str | None:
    repository = await get_repository(ctx)
    return (
        None
        if repository is None
        else filled_with(ctx, repository, await get_issue_brief(ctx, IssueId(id=str(issue_id))))
    )


def filled_with(ctx: Context, repository: Repository, brief: IssueBrief) -> str:
    return repository.new_issue_url(brief, issue_url(ctx, brief.id))
