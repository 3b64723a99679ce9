"""Kept counts of who uses a tag and how, so that telling flags from scores needs no scan."""

from collections import Counter

from db.reputation.ingest.facts import Chain, rows_of


class TagUsage:
    """What one write changes in those counts."""

    def __init__(self) -> None:
        self._ratings: Counter[tuple[str, str]] = Counter()
        self._graded: Counter[tuple[str, str]] = Counter()

    def count(self, tag: str | None, client: str, is_graded: bool | None, change: int) -> None:
        if tag:
            self._ratings[tag, client] += change
            self._graded[tag, client] += change if is_graded else 0

    async def save(self, chain: Chain) -> None:
        if not self._ratings:
            return
        totals = await chain.run(
            f"""
            INSERT INTO tag_clients AS kept (chain_id, tag, client, ratings, graded_ratings)
            SELECT %(chain)s, tag, client, ratings, graded_ratings FROM {rows_of("tag_clients")}
            ON CONFLICT (chain_id, tag, client) DO UPDATE
            SET ratings = kept.ratings + excluded.ratings,
                graded_ratings = kept.graded_ratings + excluded.graded_ratings
            RETURNING tag, client, ratings, graded_ratings
            """,
            rows=[
                {"tag": tag, "client": client, "ratings": change, "graded_ratings": self._graded[tag, client]}
                for (tag, client), change in self._ratings.items()
            ],
        )
        clients: Counter[str] = Counter()
        grading_clients: Counter[str] = Counter()
        for tag, client, ratings, graded in totals:
            clients[tag] += (ratings > 0) - (ratings - self._ratings[tag, client] > 0)
            grading_clients[tag] += (graded > 0) - (graded - self._graded[tag, client] > 0)
        await chain.run(
            f"""
            INSERT INTO rating_tags AS kept (chain_id, tag, clients, grading_clients)
            SELECT %(chain)s, tag, clients, grading_clients FROM {rows_of("rating_tags")}
            ON CONFLICT (chain_id, tag) DO UPDATE
            SET clients = kept.clients + excluded.clients,
                grading_clients = kept.grading_clients + excluded.grading_clients
            """,
            rows=[{"tag": tag, "clients": clients[tag], "grading_clients": grading_clients[tag]} for tag in clients],
        )
