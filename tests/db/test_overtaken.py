"""A deletion that takes many transactions does not go on into the data that a restore has brought back."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from db.core.pool import Pool
from domain.common.errors import Unavailable
from domain.feedback.triage import BulkDeletion
from domain.privacy.erasure import ErasureRequest
from resolvers.access.purging import purge_deleted_projects
from resolvers.feedback.bulk import bulk_delete_feedback
from resolvers.privacy.erasure import erase_data, resume_erasures
from resolvers.runtime.retention import run_retention
from tests.db.test_backup import backup_of, restore_from, sql
from tests.issues.helpers import store
from tests.support.projects import run_as_operator

REPORTS = 1100
REPORTS_LEFT = "SELECT count(*) FROM mcp_feedback"


@pytest.fixture
def shop(database_url):
    """A project with old reports, and no server."""
    project = SimpleNamespace(url=database_url, run=lambda work: run_as_operator(database_url, "shop", work))
    project.id = project.run(lambda ctx: asyncio.sleep(0, ctx.project_id))
    store(project, [{"description": "Sent by Lovelace"}] * REPORTS)
    sql(database_url, "UPDATE mcp_feedback SET created_at = now() - interval '30 days'")
    project.backup = backup_of(database_url)
    return project


def overtake(shop, work, monkeypatch):
    """Run the work, and restore the backup between its first deletion of reports and its next transaction."""
    check_out, restored = Pool.check_out, []

    async def check_out_after_a_restore(pool):
        if not restored and sql(shop.url, REPORTS_LEFT) != [(REPORTS,)]:
            restore_from(shop.url, shop.backup)
            restored.append(True)
        return await check_out(pool)

    monkeypatch.setattr(Pool, "check_out", check_out_after_a_restore)
    with suppress(Unavailable):
        shop.run(work)
    assert restored


@pytest.mark.parametrize(
    ("mistake", "work"),
    [
        ("deleted_at = '2020-01-01', name = 'gone'", lambda ctx: purge_deleted_projects(ctx.services)),
        ("retention_days = 1", lambda ctx: run_retention(ctx.services)),
        ("name = name", lambda ctx: bulk_delete_feedback(ctx, BulkDeletion.parse({"filter": {"status": "new"}}))),
    ],
    ids=["project", "retention", "filter"],
)
def test_a_restore_ends_the_deletion_that_it_takes_back(shop, monkeypatch, mistake, work):
    sql(shop.url, f"UPDATE projects SET {mistake} WHERE id = {shop.id}")
    overtake(shop, work, monkeypatch)
    assert sql(shop.url, REPORTS_LEFT) == [(REPORTS,)]
    assert sql(shop.url, "SELECT name FROM projects WHERE is_purged") == []


def test_an_erasure_that_a_restore_overtakes_is_done_again_in_full(shop, monkeypatch):
    overtake(shop, lambda ctx: erase_data(ctx, ErasureRequest.parse({"text": "Lovelace"})), monkeypatch)
    shop.run(lambda ctx: resume_erasures(ctx.services))
    assert sql(shop.url, REPORTS_LEFT) == [(0,)]
