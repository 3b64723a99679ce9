"""Sharding by project. These tests need BACKCHANNEL_TEST_DATABASE_URL to name a Citus coordinator with two workers."""

import shutil
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import db.migrations
from db.core import schema_version
from db.core.schema_version import known_revisions
from db.core.scope import PROJECT_SQL
from db.feedback.events import lock_project
from db.issues.backlog import claim_backlog
from db.migrations import migrate
from db.sharding import tables
from domain.common.errors import Unavailable
from resolvers.issues.grouping.batch import group_batch
from tests.calls.samples import calls, send
from tests.db.test_backup import sql, submit
from tests.graphql_api.clients import stream_cursor
from tests.guarantees.traffic import Traffic
from tests.support.servers import eventually

SHARDED = "SELECT logicalrelid::text FROM pg_dist_partition"
PLACE = """
    SELECT shardid, nodename, nodeport FROM pg_dist_shard_placement
    WHERE shardid = get_shard_id_for_distribution_column('mcp_feedback', %s)
"""
MOVE = "SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, %s)"


@pytest.fixture(autouse=True)
def workers(databases):
    if len(databases.nodes) < 3:
        pytest.skip("needs a Citus cluster with two workers")
    return databases.nodes[1:]


def plan_move(project, workers):
    [(shard, *source)] = project.server.sql(PLACE, [project.id])
    return shard, source, next(worker for worker in workers if worker != tuple(source))


def test_a_database_in_use_is_sharded_with_nothing_lost(new_database, start_server, new_project, workers):
    server = start_server(database_url=new_database())
    project = new_project(server)
    assert "backchannel database distribute" in server.command("doctor").stdout

    with Traffic(project, stream_cursor(project)).running(to=[server], listen_on=server) as traffic:
        first = server.command("database", "distribute", "--shards", 6).stdout
        traffic.wait_for_more()

    assert first.startswith(f"Sharded {len(tables.tables_to_shard())} tables by project. It has 6 shards: ")
    assert all(f"on {host}:{port}" in first for host, port in workers)
    layout = first.partition("It has ")[2]
    assert server.command("database", "distribute").stdout.endswith(f"already sharded by project. It has {layout}")
    assert layout in server.command("doctor").stdout
    assert "already has 6 shards" in server.command("database", "distribute", "--shards", 8, check=False).stderr
    # The coordinator keeps no copy, in which a deleted report would live on.
    assert server.sql("SELECT pg_relation_size('mcp_feedback')") == [(0,)]


@pytest.mark.parametrize("mode", ["force_logical", "block_writes"])
def test_a_shard_moves_under_load_with_nothing_lost(mode, start_server, new_project, workers):
    server = start_server()
    project = new_project(server)
    send(project, calls(100))
    shard, source, target = plan_move(project, workers)

    with Traffic(project, stream_cursor(project)).running(to=[server], listen_on=server) as traffic:
        server.sql(MOVE, [shard, *source, *target, mode])
        traffic.wait_for_more()

    assert server.sql(PLACE, [project.id]) == [(shard, *target)]
    assert project.graphql("{ toolHealth { calls } }") == {"toolHealth": [{"calls": 100}]}
    eventually(lambda: server.sql("SELECT sum(count) FROM issues") == [(project.get()["total"],)])


@pytest.mark.parametrize("lock", [lock_project, claim_backlog])
def test_a_shard_does_not_move_away_from_a_held_lock(lock, start_server, new_project, workers):
    project = new_project(server := start_server())
    project.grouped(project.submit())
    server.stop()
    shard, source, target = plan_move(project, workers)

    async def move_while_locked(ctx):
        async with ctx.db.transaction() as session:
            assert await lock(session, project.id)
            with psycopg.connect(project.database_url, autocommit=True, options="-c lock_timeout=1s") as mover:
                mover.execute(MOVE, [shard, *source, *target, "block_writes"])

    with pytest.raises(Unavailable, match="holds a lock"):
        project.run(move_while_locked)
    assert server.sql(PLACE, [project.id]) == [(shard, *source)]


def test_a_project_needs_no_node_but_its_own(start_server, new_project, workers, postgres):
    server = start_server()
    project, name = new_project(server), conninfo_to_dict(server.database_url)["dbname"]
    [(_, *own)] = server.sql(PLACE, [project.id])
    for host, port in set(workers) - {tuple(own)}:
        sql(other := make_conninfo(postgres, host=host, port=port), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sql(other, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")

    kept, deleted = (project.submit("The quote is stale", idempotency_key=key) for key in "ab")
    send(project, calls(10))
    # The grouping job finds its work by asking every node, so it is now stalled.
    project.run(lambda ctx: group_batch(ctx.db, project.id))
    assert project.http.delete(f"/api/feedback/{deleted}").is_success
    assert project.http.patch(f"/api/feedback/{kept}", json={"status": "resolved"}).is_success

    assert project.get(search="stale")["total"] == 1
    assert project.graphql("{ issues { nodes { count status } } toolHealth { calls } }") == {
        "issues": {"nodes": [{"count": 1, "status": "RESOLVED"}]},
        "toolHealth": [{"calls": 10}],
    }
    doctor = server.command("doctor", check=False)
    assert (doctor.returncode, f"The Citus worker {host}:{port} does not answer" in doctor.stdout) == (1, True)


def test_the_coordinator_sees_the_project_and_the_worker_does_not(database_url):
    with psycopg.connect(database_url) as connection:
        query = f"EXPLAIN SELECT id FROM mcp_feedback WHERE project_id = {PROJECT_SQL}"
        plan = str(psycopg.ClientCursor(connection).execute(query, {"project": 1}).fetchall())

    assert "Task Count: 1" in plan
    assert "InitPlan" in plan.partition("Node: ")[2]


def test_a_later_migration_changes_the_shards_and_shards_its_new_table(database_url, tmp_path, monkeypatch):
    submit(database_url)
    folder = Path(shutil.copytree(Path(db.migrations.__file__).parent, tmp_path / "migrations"))
    changes = """
        ALTER TABLE mcp_feedback ADD colour text;
        UPDATE mcp_feedback SET colour = 'red';
        CREATE INDEX ON mcp_feedback (project_id, colour);
        CREATE TABLE colours (project_id integer, colour text, PRIMARY KEY (project_id, colour));
        INSERT INTO colours SELECT project_id, colour FROM mcp_feedback;
    """
    (folder / "versions" / "9000_colours.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {known_revisions()[0]!r}\n"
        f"def upgrade():\n    for statement in {changes.strip().splitlines()}: op.execute(statement)\n"
    )
    names = [*tables.tables_to_shard(), "colours"]
    for module in (db.migrations, schema_version):
        monkeypatch.setattr(module, "MIGRATIONS", folder)
    monkeypatch.setattr(tables, "tables_to_shard", lambda: names)

    migrate(database_url)

    assert sorted(name for (name,) in sql(database_url, SHARDED)) == sorted(names)
    assert sql(database_url, "SELECT count(DISTINCT colocationid) FROM pg_dist_partition") == [(1,)]
    assert sql(database_url, "SELECT * FROM colours") == [(1, "red")]
