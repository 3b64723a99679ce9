"""The function that tells a statement whether Citus has to route it."""

from alembic import op

revision = "0022"
down_revision = "0021"

# The planner calls it for each use of `PROJECT_SQL`. PL/pgSQL keeps it compiled, whereas SQL would be parsed each time.
_FUNCTION = """
CREATE FUNCTION routes_to_shards() RETURNS boolean IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN false; END'
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_FUNCTION)
