import time

from db.reputation.ingest import store
from domain.reputation.periods import DAY
from domain.reputation.samples import SAMPLE_CHAIN, sample_records
from resolvers.context import Context


async def seed_ratings(ctx: Context) -> None:
    # The samples are dated from midnight, so that a restart on the same day changes nothing.
    await store(ctx.db, SAMPLE_CHAIN, sample_records(int(time.time()) // DAY * DAY))
