"""Counters of how clients use each tag, so that telling flags from scores needs no scan of the ratings."""

from collections import Counter
from typing import Any

from sqlalchemy import JSON, cast, func, inspect, literal, literal_column, select
from sqlalchemy.dialects.postgresql import Insert, insert

from db.core.session import Row
from db.reputation.ingest.statements import ChainTransaction
from db.tables.reputation import RatingTagRow, TagClientRow


def _increment(model: Any, chain_id: int, rows: list[Row]) -> Insert:
    """Build an upsert that adds the rows' counts to the stored ones. The rows are sent as one JSON parameter."""
    table, names = inspect(model).local_table, list(rows[0])
    source = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), cast(rows, JSON)).table_valued(*names)
    statement = insert(table).from_select(["chain_id", *names], select(literal(chain_id), source))
    sums = {name: table.c[name] + statement.excluded[name] for name in names if not table.c[name].primary_key}
    return statement.on_conflict_do_update(index_elements=table.primary_key.columns, set_=sums)


class TagUsage:
    """The changes that one write makes to the counters."""

    def __init__(self) -> None:
        self._ratings: Counter[tuple[str, str]] = Counter()
        self._graded: Counter[tuple[str, str]] = Counter()

    def count(self, tag: str | None, client: str, is_graded: bool | None, change: int) -> None:
        if tag:
            self._ratings[tag, client] += change
            self._graded[tag, client] += change if is_graded else 0

    async def save(self, chain: ChainTransaction) -> None:
        if not self._ratings:
            return
        rows = [
            {"tag": tag, "client": client, "ratings": change, "graded_ratings": self._graded[tag, client]}
            for (tag, client), change in self._ratings.items()
        ]
        upsert = _increment(TagClientRow, chain.id, rows)
        clients: Counter[str] = Counter()
        graders: Counter[str] = Counter()
        totals = upsert.returning(*upsert.table.c["tag", "client", "ratings", "graded_ratings"])
        for tag, client, ratings, graded in await chain.session.exec(totals):
            clients[tag] += (ratings > 0) - (ratings - self._ratings[tag, client] > 0)
            graders[tag] += (graded > 0) - (graded - self._graded[tag, client] > 0)
        rows = [{"tag": tag, "clients": clients[tag], "grading_clients": graders[tag]} for tag in clients]
        await chain.session.exec(_increment(RatingTagRow, chain.id, rows))
