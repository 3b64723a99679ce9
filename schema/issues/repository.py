"""The project's repository."""

from typing import Annotated

import strawberry

from domain.issues import repository as models
from domain.issues.repository import RepositoryKind
from resolvers.issues.repository import get_repository, set_repository
from schema.common.context import Info
from schema.common.declare import argument, field, resolved
from schema.common.enums import describe_enum

describe_enum(
    RepositoryKind,
    "What a repository's host runs.",
    GITHUB="GitHub, or GitHub Enterprise.",
    GITLAB="GitLab, hosted or self-managed.",
)


@strawberry.type(description="Where the team files its issues. `Issue.newIssueUrl` leads there.")
class Repository:
    url: str = field("The address of its front page.")
    kind: RepositoryKind = field("What its host runs.")


@strawberry.type
class RepositoryQueries:
    @resolved("The project's repository, or null if none is set.", Repository | None)
    async def repository(self, info: Info) -> models.Repository | None:
        return await get_repository(info.context.ctx)


@strawberry.type
class RepositoryMutations:
    @resolved("Sets the project's repository. Needs `admin`.", Repository | None)
    async def set_repository(
        self,
        info: Info,
        url: Annotated[str | None, argument("Its http or https address. Null or empty clears it.")],
        kind: Annotated[RepositoryKind | None, argument("Needed unless the host's name has github or gitlab.")] = None,
    ) -> models.Repository | None:
        return await set_repository(info.context.ctx, models.RepositoryRequest.parse({"url": url, "kind": kind}))
