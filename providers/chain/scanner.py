"""Reads records range by range, each as wide as the node allows."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from domain.reputation.ingest.models import Record
from domain.reputation.ingest.sync import MAIN_NETS, TEST_CHAINS, TEST_NETS, Checkpoint, Registry, SyncPlan
from providers.chain.events import EVENTS, MalformedLog, read_log
from providers.chain.node import Node, NodeRefusal

Registries = Mapping[str, set[Registry]]

_FIRST_SPAN = 2000
_WIDEST_SPAN = 1_000_000
# After this many ranges without a refusal, a wider one is worth another try.
_RANGES_BEFORE_WIDENING = 20
_PLENTY_OF_LOGS = 2000
# Some nodes cut their answer at a round number, and say nothing.
_SUSPECT_COUNTS = frozenset({1000, 5000, 10_000, 20_000, 50_000})
_BLOCKS_AT_ONCE = 8


@dataclass(slots=True)
class Scan:
    end: Checkpoint
    records: list[Record] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)


async def find_registries(node: Node, chain_id: int, plan: SyncPlan) -> tuple[Registries, list[str]]:
    """The contracts to read, and a warning for each address at which there is none."""
    official = TEST_NETS if chain_id in TEST_CHAINS else MAIN_NETS
    if not await _is_deployed(node, official[Registry.IDENTITY]) and await _is_deployed(
        node, TEST_NETS[Registry.IDENTITY]
    ):
        official = TEST_NETS
    chosen = [
        (Registry.IDENTITY, plan.identity or official[Registry.IDENTITY]),
        (Registry.REPUTATION, plan.reputation or official[Registry.REPUTATION]),
        *((Registry.VALIDATION, address) for address in plan.validation),
    ]
    registries: dict[str, set[Registry]] = {}
    warnings = []
    for registry, address in chosen:
        registries.setdefault(address, set()).add(registry)
        if not await _is_deployed(node, address):
            warnings.append(f"Chain {chain_id} has no contract at {address}. --{registry} sets that address.")
    return registries, warnings


async def _is_deployed(node: Node, address: str) -> bool:
    try:
        return await node.has_code(address)
    except NodeRefusal:
        # A node that serves logs alone can't say, which is no reason to stop.
        return True


class Scanner:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._span = _FIRST_SPAN
        self._ranges_until_widening = 0

    async def scan(self, registries: Registries, first: int, furthest: int) -> Scan:
        """The records from `first` to some block up to `furthest`.

        The last block's hash is read before its logs. If it still stands afterwards, they are all of that chain.
        """
        while True:
            last = min(furthest, first + self._span - 1)
            end = await self._node.block(last)
            try:
                logs = await self._node.logs(registries, EVENTS, first, last)
            except NodeRefusal:
                if first == last:
                    raise
            else:
                if first == last or len(logs) not in _SUSPECT_COUNTS:
                    break
            self._span, self._ranges_until_widening = (last - first + 1) // 2, _RANGES_BEFORE_WIDENING
        self._adapt(len(logs), last - first + 1)
        return await self._read(Scan(Checkpoint(last, end.hash)), logs, registries)

    def _adapt(self, logs: int, blocks: int) -> None:
        self._ranges_until_widening -= 1
        if logs > 2 * _PLENTY_OF_LOGS:
            self._span = max(blocks // 2, 1)
        elif logs < _PLENTY_OF_LOGS and blocks == self._span and self._ranges_until_widening <= 0:
            self._span = min(2 * self._span, _WIDEST_SPAN)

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
        for start in range(0, len(numbers), _BLOCKS_AT_ONCE):
            requests = map(self._node.block, numbers[start : start + _BLOCKS_AT_ONCE])
            # Every request ends before one's failure is raised, so that none is left running.
            for block in await asyncio.gather(*requests, return_exceptions=True):
                if isinstance(block, BaseException):
                    raise block
                times[block.number] = block.timestamp
        return times
