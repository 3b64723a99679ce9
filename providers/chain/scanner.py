"""Reads records in block ranges whose width adapts to what the node allows."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from domain.reputation.ingest.models import Record
from domain.reputation.ingest.sync import Checkpoint
from providers.chain.events import EVENTS, MalformedLog, read_log
from providers.chain.node import Node, RequestRejected
from providers.chain.registries import Registries

_INITIAL_SPAN = 2000
_MAX_SPAN = 1_000_000
# The range is widened again only after this many successes in a row.
_RANGES_BEFORE_WIDENING = 20
_TARGET_LOGS = 2000
# Some nodes silently truncate their response at a round number of logs.
_TRUNCATED_COUNTS = frozenset({1000, 5000, 10_000, 20_000, 50_000})
_CONCURRENT_BLOCK_REQUESTS = 8


@dataclass(slots=True)
class Scan:
    end: Checkpoint
    records: list[Record] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)


class Scanner:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.span = _INITIAL_SPAN
        self._ranges_until_widening = 0

    async def scan(self, registries: Registries, first: int, furthest: int) -> Scan:
        """Read the records from block `first` to some block no later than `furthest`.

        The last block's hash is read before the logs. If it is unchanged afterwards, no reorganisation came between.
        """
        while True:
            last, suggested = min(furthest, first + self.span - 1), 0
            end = await self._node.block(last)
            try:
                logs = await self._node.logs(registries, EVENTS, first, last)
            except RequestRejected as rejection:
                if first == last:
                    raise
                suggested = rejection.suggested_span or 0
            else:
                if first == last or len(logs) not in _TRUNCATED_COUNTS:
                    break
            self.span = suggested if 0 < suggested <= last - first else (last - first + 1) // 2
            self._ranges_until_widening = _RANGES_BEFORE_WIDENING
        self._adapt(len(logs), last - first + 1)
        return await self._read(Scan(Checkpoint(last, end.hash)), logs, registries)

    def _adapt(self, logs: int, blocks: int) -> None:
        self._ranges_until_widening -= 1
        if logs > 2 * _TARGET_LOGS:
            self.span = max(blocks // 2, 1)
        elif logs < _TARGET_LOGS and blocks == self.span and self._ranges_until_widening <= 0:
            self.span = min(2 * self.span, _MAX_SPAN)

    async def _read(self, scan: Scan, logs: list[Any], registries: Registries) -> Scan:
        for log in logs:
            try:
                if record := read_log(log, registries):
                    scan.records.append(record)
            except MalformedLog as error:
                scan.malformed.append(str(error))
        times = await self._block_times(sorted({r.block_number for r in scan.records if not r.timestamp}))
        scan.records = [r if r.timestamp else replace(r, timestamp=times[r.block_number]) for r in scan.records]
        return scan

    async def _block_times(self, numbers: list[int]) -> dict[int, int]:
        times = {}
        for start in range(0, len(numbers), _CONCURRENT_BLOCK_REQUESTS):
            requests = map(self._node.block, numbers[start : start + _CONCURRENT_BLOCK_REQUESTS])
            # Wait for all the requests before raising a failure, so that none is left running.
            for block in await asyncio.gather(*requests, return_exceptions=True):
                if isinstance(block, BaseException):
                    raise block
                times[block.number] = block.timestamp
        return times
