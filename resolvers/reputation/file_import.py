"""Import chain data from a file. All projects share that data, so only the CLI calls this."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from typing import BinaryIO

from db.reputation import ingest as ratings
from domain.common.errors import NotFound
from domain.reputation.ingest.models import UNNAMED_FILE, Record, Reinstatement
from domain.reputation.ingest.rows import RecordReader
from domain.transfer.rows import ImportStep, ReadOptions, Row
from providers.files import read_batches
from resolvers.context import Services

_BATCH_SIZE = 5000
_LEFT_OVER = (
    "Records that only an earlier version of this file had, and that still count: {}. If this version corrects that "
    "one, run `backchannel reputation remove` on the file, and import it again."
)


async def import_ratings(
    services: Services,
    chain_id: int,
    file: BinaryIO,
    options: ReadOptions,
    *,
    name: str = UNNAMED_FILE,
    are_revocations: bool = False,
) -> AsyncGenerator[ImportStep]:
    """Store the file's records under its name, by which they can be removed again."""
    stored = held = 0
    reader = RecordReader(chain_id, are_revocations=are_revocations)
    # The next batch is parsed while the database works on this one: each takes about as long.
    with closing(_parse_batches(file, reader, options)) as batches, ThreadPoolExecutor(1) as parser:
        upcoming = parser.submit(next, batches, None)
        while batch := await asyncio.wrap_future(upcoming):
            upcoming = parser.submit(next, batches, None)
            step, records = batch
            count = sum(not isinstance(record, Reinstatement) for record in records)
            step.stored = await ratings.store(services.db, chain_id, records, name)
            step.unchanged = max(count - step.stored, 0)
            stored, held = stored + step.stored, held + count
            yield step
    if stored >= _BATCH_SIZE:
        await ratings.vacuum(services.db)
    if name != UNNAMED_FILE and (left := (await imported_files(services, chain_id)).get(name, 0) - held) > 0:
        yield ImportStep(notices=[_LEFT_OVER.format(left)], fraction_read=1.0)


async def imported_files(services: Services, chain_id: int) -> dict[str, int]:
    """Return the number of stored records that each file holds."""
    return await ratings.count_by_file(services.db, chain_id)


async def remove_file(services: Services, chain_id: int, name: str) -> int:
    """Delete what only this file brought in, and return the number of records."""
    if name not in await imported_files(services, chain_id):
        raise NotFound(f"Chain {chain_id} has no records from {name}. `backchannel reputation files` lists its files.")
    return await ratings.remove_file(services.db, chain_id, name)


def _parse_batches(
    file: BinaryIO, reader: RecordReader, options: ReadOptions
) -> Generator[tuple[ImportStep, list[Record]]]:
    with closing(read_batches(file, reader.layout, options, _BATCH_SIZE)) as batches:
        for batch in batches:
            reader.look_ahead(entry for entry in batch.entries if isinstance(entry, Row))
            records = list(chain.from_iterable(batch.convert(reader.read)))
            batch.step.kinds = tuple(sorted(reader.kinds))
            yield batch.step, records
