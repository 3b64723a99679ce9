"""Import chain data from a file. All projects share that data, so only the CLI calls this."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from typing import BinaryIO

from db.reputation import ingest as ratings
from domain.reputation.ingest.models import Record
from domain.reputation.ingest.rows import RATING_LAYOUT, RecordReader
from domain.transfer.rows import ImportStep, ReadOptions, Row
from providers.files import read_batches
from resolvers.context import Services

_BATCH_SIZE = 5000


async def import_ratings(
    services: Services, chain_id: int, file: BinaryIO, options: ReadOptions
) -> AsyncGenerator[ImportStep]:
    stored = 0
    # The next batch is parsed while the database works on this one: each takes about as long.
    with closing(_parse_batches(file, chain_id, options)) as batches, ThreadPoolExecutor(1) as parser:
        upcoming = parser.submit(next, batches, None)
        while batch := await asyncio.wrap_future(upcoming):
            upcoming = parser.submit(next, batches, None)
            step, records = batch
            step.stored = await ratings.store(services.db, chain_id, records)
            step.unchanged = len(records) - step.stored
            stored += step.stored
            yield step
    if stored >= _BATCH_SIZE:
        await ratings.vacuum(services.db)


def _parse_batches(file: BinaryIO, chain_id: int, options: ReadOptions) -> Generator[tuple[ImportStep, list[Record]]]:
    reader = RecordReader(chain_id)
    with closing(read_batches(file, RATING_LAYOUT, options, _BATCH_SIZE)) as batches:
        for batch in batches:
            reader.look_ahead(entry for entry in batch.entries if isinstance(entry, Row))
            records = list(chain.from_iterable(batch.convert(reader.read)))
            batch.step.kinds = tuple(sorted(reader.kinds))
            yield batch.step, records
