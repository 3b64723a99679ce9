"""The job that deletes the rows of deleted projects. It keeps no state, so it simply goes on after a crash."""

from datetime import timedelta
from functools import partial

from db.access import deletion
from domain.jobs import Job
from resolvers.context import Services
from resolvers.runtime.set_aside import process_item

# By then, every process has seen that the project's keys are revoked.
GRACE = timedelta(seconds=3)
# Passes go on for this long, so that a later one finds what a request or a job in progress wrote.
_SETTLING = timedelta(minutes=1)


async def purge_deleted_projects(services: Services) -> None:
    async with services.db.until_restore():
        async with services.db.session() as session:
            waiting, settled = [await deletion.projects_to_purge(session, age) for age in (GRACE, _SETTLING)]
        for project_id in waiting:
            work = partial(_purge, services, project_id, is_last=project_id in settled)
            await process_item(services.db, Job.PRUNING, project_id, "project", work)


async def _purge(services: Services, project_id: int, *, is_last: bool) -> None:
    async with services.db.transaction() as session:
        await deletion.close_project(session, project_id)
    for table in deletion.project_tables():
        last, has_more = None, True
        while has_more:
            async with services.db.session() as session:
                has_more = bool(last := await deletion.delete_chunk(session, table, project_id, last))
    if is_last:
        async with services.db.session() as session:
            await deletion.mark_purged(session, project_id)
