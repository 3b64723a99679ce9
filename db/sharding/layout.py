"""Where the shards are, and whether their nodes answer."""

from typing import NamedTuple

from db.core.session import Session
from db.sharding.tables import ANCHOR, HAS_CITUS

SHARDS_BY_NODE = f"""
    SELECT nodename || ':' || nodeport, count(shardid)::int FROM pg_dist_node LEFT JOIN (
        pg_dist_placement JOIN pg_dist_shard USING (shardid)
    ) placed ON placed.groupid = pg_dist_node.groupid AND logicalrelid = to_regclass('{ANCHOR}')
    WHERE isactive AND noderole = 'primary'
    GROUP BY nodename, nodeport, shouldhaveshards HAVING shouldhaveshards OR count(shardid) > 0 ORDER BY 1
"""
_UNREACHABLE = "SELECT nodename || ':' || nodeport FROM run_command_on_workers('SELECT 1') WHERE NOT success"


class Layout(NamedTuple):
    # The nodes that hold shards or may be given some, as HOST:PORT.
    shards_by_node: dict[str, int]
    unreachable: tuple[str, ...] = ()

    @property
    def shard_count(self) -> int:
        return sum(self.shards_by_node.values())

    def __str__(self) -> str:
        places = ", ".join(f"{count} on {node}" for node, count in self.shards_by_node.items())
        return f"{self.shard_count} shard{'' if self.shard_count == 1 else 's'}: {places}"


async def read_layout(session: Session) -> Layout | None:
    """Return None for a database without Citus."""
    if await session.fetch_values(f"SELECT {HAS_CITUS}") != [True]:
        return None
    return Layout(dict(await session.fetch_tuples(SHARDS_BY_NODE)), tuple(await session.fetch_values(_UNREACHABLE)))
