"""Chain data in from a file. It is shared by all projects, so only the operator's command comes here."""

from collections.abc import AsyncGenerator
from contextlib import closing
from itertools import chain
from typing import BinaryIO

from db import ratings
from domain.rating_rows import RATING_LAYOUT, RecordReader
from domain.rows import ImportStep, ReadOptions, Row
from providers.files import read_batches
from resolvers.context import Services

_BATCH = 5000


async def import_ratings(
    services: Services, chain_id: int, file: BinaryIO, options: ReadOptions
) -> AsyncGenerator[ImportStep]:
    reader, stored = RecordReader(chain_id), 0
    with closing(read_batches(file, RATING_LAYOUT, options, _BATCH)) as batches:
        for batch in batches:
            reader.look_ahead(entry for entry in batch.entries if isinstance(entry, Row))
            records = list(chain.from_iterable(batch.convert(reader.read)))
            step = batch.step
            step.stored = await ratings.store(services.db, chain_id, records)
            step.unchanged = len(records) - step.stored
            step.kinds = tuple(sorted(reader.kinds))
            stored += step.stored
            yield step
    if stored >= _BATCH:
        await ratings.tidy(services.db)
