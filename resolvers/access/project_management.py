"""List, make, rename and delete projects. Each change can be repeated, so a set-up script may run twice."""

from db.access import deletion, projects
from db.access.audit import add_entry, has_entry
from db.access.members import find_members
from db.billing.checkouts import recent_checkouts
from db.billing.credits import read_funds
from db.billing.meter import has_usage_to_send
from db.core.session import Session
from db.feedback.counts import read_summary
from db.issues.read import count_unresolved
from domain.access.keys import DEFAULT_PROJECT, MEMBERSHIP, Project, Scope
from domain.access.projects import ProjectDeletion, ProjectName, ProjectOverview, Renaming
from domain.billing.checkouts import LIFETIMES
from domain.common.errors import InvalidInput, NotFound
from domain.common.policy import Policy
from domain.feedback.filters import EVERYTHING
from resolvers.access.changes import changing_access
from resolvers.context import Context
from resolvers.demo.project import DEMO_PROJECT
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def list_visible_projects(ctx: Context) -> list[Project]:
    """List the projects that the caller may see: a key's own, a person's, or all for the `instance` scope."""
    key = ctx.require().key
    async with ctx.db.session() as session:
        memberships = await find_members(session, owner=key.owner) if key.source == MEMBERSHIP else []
        visible = {ctx.project_id, *(each.project_id for each in memberships)}
        return [
            each for each in await projects.all_projects(session) if each.id in visible or ctx.allows(Scope.INSTANCE)
        ]


@operation(Scope.READ)
async def list_project_overviews(ctx: Context) -> list[ProjectOverview]:
    """Count what is waiting in each project that the caller may see."""
    found, visible = [], await list_visible_projects(ctx)
    async with ctx.db.session() as session:
        for project in visible:
            summary = await read_summary(session, project.id, EVERYTHING)
            issues, last_seen = await count_unresolved(session, project.id)
            counts = {"unresolved_issues": issues, "unresolved_high": summary.unresolved_high, "reports": summary.total}
            found.append(ProjectOverview(name=project.name, last_report_at=last_seen, **counts))
    return found


@operation(Scope.INSTANCE, Effect.ADDS, audits_itself=True)
async def create_project(ctx: Context, given: ProjectName) -> Project:
    """Make a project, unless one of this name exists."""
    async with changing_access(ctx) as session:
        is_new = await projects.add_project(session, given.name)
        project = await _existing(session, given.name)
        if is_new:
            await _audit(ctx, session, "create_project", given.name, project.id)
    return project


@operation(Scope.INSTANCE, Effect.UPDATES, audits_itself=True)
async def rename_project(ctx: Context, given: Renaming) -> Project:
    """Rename a project. Its keys go on working, and links with its old name do not. A repeat changes nothing."""
    async with changing_access(ctx) as session:
        project, other = [await projects.find_project(session, name) for name in (given.name, given.to)]
        if project and other and project.id != other.id:
            raise InvalidInput(f"A project named {given.to} already exists.", "to")
        change = f"{given.name}, to: {given.to}"
        # Only the audit log tells a repeat from a misspelt name.
        is_done = other and (project or await has_entry(session, other.id, "rename_project", f"name: {change}"))
        if not is_done:
            project = await _existing(session, given.name)
            await _check_name_is_unused(ctx, session, project, "renamed")
            await projects.set_name(session, project.id, given.to)
            await _audit(ctx, session, "rename_project", change, project.id)
        return await _existing(session, given.to)


@operation(Scope.INSTANCE, Effect.DELETES, "deleted", audits_itself=True)
async def delete_project(ctx: Context, given: ProjectDeletion) -> bool:
    """Delete a project with all its data, credits included. Its keys stop within 5 seconds. False if there is none."""
    if given.confirm != given.name:
        raise InvalidInput("confirm must be the project's name.", "confirm")
    async with changing_access(ctx) as session:
        if (project := await projects.find_project(session, given.name)) is None:
            return False
        await _check_name_is_unused(ctx, session, project, "deleted")
        await deletion.mark_deleted(session, project.id)
        # The project's own log goes with it, and that may be the caller's.
        await _audit(ctx, session, "delete_project", given.name, (await _existing(session, DEFAULT_PROJECT)).id)
    return True


async def _existing(session: Session, name: str) -> Project:
    if (project := await projects.find_project(session, name)) is None:
        raise NotFound(f"There is no project named {name}.", "name")
    return project


async def _audit(ctx: Context, session: Session, action: str, name: str, also_in: int) -> None:
    for project_id in {ctx.project_id, also_in}:
        await add_entry(session, project_id, ctx.require().name, action, f"name: {name}")


async def _check_name_is_unused(ctx: Context, session: Session, project: Project, verb: str) -> None:
    """Whatever still had the old name would stop working, and then apply to the next project of that name."""
    reason = _setting_that_names(ctx.services.policy, project.name)
    if not reason and (
        (await read_funds(session, project.id)).customer or await has_usage_to_send(session, project.id)
    ):
        reason = "it pays by card. Cancel its subscription first"
    if not reason and any(each.state in LIFETIMES for each in await recent_checkouts(session, project.id)):
        reason = "one of its checkouts at Stripe is unfinished"
    if reason:
        raise InvalidInput(f"The project {project.name} cannot be {verb}: {reason}.", "name")


def _setting_that_names(policy: Policy, name: str) -> str | None:
    if name == DEFAULT_PROJECT:
        return "the first keys and the commands rely on it"
    if policy.demo and name == DEMO_PROJECT:
        return "the server runs with --demo"
    if name in policy.visitor_projects:
        return "BACKCHANNEL_VISITOR_PROJECTS names it"
    if policy.sign_on and name in policy.sign_on.projects:
        return "BACKCHANNEL_OIDC_PROJECTS names it"
    return None
