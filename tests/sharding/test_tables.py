"""What sharding needs of the schema and of the operator. These tests need no Citus."""

from psycopg.conninfo import make_conninfo
from sqlalchemy import UniqueConstraint

from db.sharding.tables import tables_to_shard
from db.tables import all_tables
from tests.support.servers import run_command


def test_every_key_of_a_sharded_table_holds_the_project_and_no_foreign_key_leaves_the_shard():
    sharded = tables_to_shard()
    assert {"mcp_feedback", "events", "issues", "calls"} < set(sharded)
    for table in all_tables().tables.values():
        for foreign in table.foreign_key_constraints:
            assert (foreign.referred_table.name in sharded) == (table.name in sharded), foreign
        keys = [*table.foreign_key_constraints, *(index for index in table.indexes if index.unique)]
        keys += [each for each in table.constraints if isinstance(each, UniqueConstraint)]
        assert table.name not in sharded or all("project_id" in key.columns for key in keys), table


def test_the_command_names_what_is_missing(postgres, tmp_path):
    def refusal(**settings):
        finished = run_command("database", "distribute", check=False, data_dir=tmp_path, **settings)
        assert finished.returncode == 1
        return finished.stderr

    assert "BACKCHANNEL_DATABASE_URL" in refusal()
    assert "CREATE EXTENSION citus" in refusal(database_url=make_conninfo(postgres, dbname="template1"))
    assert list(tmp_path.iterdir()) == []
