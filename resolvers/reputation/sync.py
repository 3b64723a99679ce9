"""Keeps the chain data level with a node. Importing this needs the `chain` extra."""

import asyncio
from collections import Counter
from contextlib import aclosing

from db.reputation.ingest import tidy
from db.reputation.ingest.sync import SyncState
from domain.common.errors import Unavailable
from domain.reputation.ingest.sync import Checkpoint, SyncPlace, SyncPlan, SyncProgress, SyncWatcher
from providers.chain.node import Node, connect
from providers.chain.scanner import Registries, Scanner, find_registries
from providers.profiles import ProfileFetcher
from providers.public_http import FetchFailed
from resolvers.context import Services

_POLL_SECONDS = 2
_SECONDS_AFTER_FAILURE = 10
# A checkpoint this far below the head outlives any ordinary reorganisation, and bounds what one makes us read again.
_SETTLED_DEPTH = 128
# A head further below what we have read means a node that is still catching up, not a chain that got shorter.
_DEEPEST_SHORTENING = 1000
_POLLS_OF_A_LOWER_HEAD = 3
_MALFORMED_SHOWN = 20
_FETCHED_AT_ONCE = 16
_WORTH_TIDYING = 5000


async def sync_chain(services: Services, rpc_url: str, plan: SyncPlan, watcher: SyncWatcher) -> SyncProgress:
    """Returns at the head of the chain, or never if the plan is to follow it. Stopping it at any moment is safe."""
    async with connect(rpc_url, watcher.notice) as node:
        chain_id = await node.chain_id()
        registries, warnings = await find_registries(node, chain_id, plan)
        for warning in warnings:
            watcher.notice(warning)
        state = SyncState(services.db, chain_id)
        await state.start(registries, plan.from_block)
        progress = SyncProgress(chain_id)
        indexer = _Indexer(node, state, registries, progress, watcher)
        profiles = _Profiles(state, plan.ipfs_gateway, progress, watcher)
        while True:
            try:
                stored_before = progress.stored
                await indexer.catch_up(plan.confirmations)
                if progress.stored - stored_before >= _WORTH_TIDYING:
                    await tidy(services.db)
                if plan.fetch_metadata:
                    await profiles.fetch_missing()
            except Unavailable as error:
                if not plan.follow:
                    raise
                watcher.notice(f"{error.message} Trying again in {_SECONDS_AFTER_FAILURE} s.")
                await asyncio.sleep(_SECONDS_AFTER_FAILURE - _POLL_SECONDS)
            if not plan.follow:
                return progress
            await asyncio.sleep(_POLL_SECONDS)


class _Indexer:
    def __init__(
        self, node: Node, state: SyncState, registries: Registries, progress: SyncProgress, watcher: SyncWatcher
    ) -> None:
        self._node, self._state, self._registries = node, state, registries
        self._progress, self._watcher = progress, watcher
        self._scanner = Scanner(node)

    async def catch_up(self, confirmations: int) -> None:
        progress = self._progress
        progress.last_block = await self._settle() - confirmations
        while True:
            place = await self._state.place()
            progress.next_block = min(place.next_blocks[contract] for contract in self._registries)
            if progress.first_block is None or progress.next_block < progress.first_block:
                progress.first_block = progress.next_block
            self._watcher.advanced(progress)
            if progress.next_block > progress.last_block:
                return
            if not await self._read_range(place, progress.next_block, progress.last_block):
                progress.last_block = await self._settle() - confirmations

    async def _read_range(self, place: SyncPlace, first: int, last: int) -> bool:
        """False if the chain changed under it. A contract that was added later is read alone until it draws level."""
        behind = {name: roles for name, roles in self._registries.items() if place.next_blocks[name] == first}
        stops = [last, last - _SETTLED_DEPTH, *(place.next_blocks[name] - 1 for name in self._registries)]
        scan = await self._scanner.scan(behind, first, min(stop for stop in stops if stop >= first))
        for checkpoint in (*place.checkpoints[:1], scan.end):
            if not await self._stands(checkpoint):
                return False
        self._progress.stored += await self._state.advance(place, behind, scan.end, scan.records)
        for complaint in scan.malformed:
            self._progress.malformed += 1
            if self._progress.malformed <= _MALFORMED_SHOWN:
                self._watcher.notice(complaint)
        return True

    async def _stands(self, checkpoint: Checkpoint) -> bool:
        return (await self._node.block(checkpoint.block_number)).hash == checkpoint.block_hash

    async def _settle(self) -> int:
        """Takes back what the chain no longer holds, and returns its head."""
        checkpoints = (await self._state.place()).checkpoints
        head = await self._head(at_least=checkpoints[0].block_number if checkpoints else 0)
        for checkpoint in checkpoints:
            if checkpoint.block_number <= head and await self._stands(checkpoint):
                if checkpoint != checkpoints[0]:
                    await self._rewind(checkpoint.block_number + 1)
                return head
        if checkpoints:
            await self._rewind(0)
        return head

    async def _head(self, at_least: int) -> int:
        head = await self._node.head()
        if head < at_least - _DEEPEST_SHORTENING:
            raise Unavailable(f"The node is at block {head:,}, far behind block {at_least:,}, which has been read.")
        # Behind a load balancer, the next node may well be level.
        for _ in range(_POLLS_OF_A_LOWER_HEAD):
            if head < at_least:
                await asyncio.sleep(0.5)
                head = await self._node.head()
        return head

    async def _rewind(self, block: int) -> None:
        undone = await self._state.rewind(block)
        self._progress.undone += undone
        self._watcher.notice(f"The chain was reorganised. Took back {undone:,} records from block {block:,} on.")


class _Profiles:
    """Tries each URI once in a run."""

    def __init__(self, state: SyncState, gateway: str | None, progress: SyncProgress, watcher: SyncWatcher) -> None:
        self._state, self._gateway, self._progress, self._watcher = state, gateway, progress, watcher
        self._failed: set[tuple[int, str]] = set()
        self._stored_when_done = -1

    async def fetch_missing(self) -> None:
        if self._stored_when_done == self._progress.stored:
            return
        causes: Counter[str] = Counter()
        async with aclosing(ProfileFetcher(self._gateway)) as fetcher:
            after = -1
            while agents := await self._state.unfetched(after, _FETCHED_AT_ONCE):
                untried = [agent for agent in agents if agent not in self._failed]
                outcomes = await asyncio.gather(*(fetcher.fetch(uri) for _, uri in untried), return_exceptions=True)
                for agent, outcome in zip(untried, outcomes, strict=True):
                    if isinstance(outcome, BaseException):
                        self._failed.add(agent)
                        causes[str(outcome) if isinstance(outcome, FetchFailed) else type(outcome).__name__] += 1
                    else:
                        await self._state.attach_profile(*agent, outcome)
                        self._progress.profiles += 1
                self._watcher.advanced(self._progress)
                after = agents[-1][0]
        self._stored_when_done = self._progress.stored
        if causes:
            listed = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
            self._watcher.notice(f"Some metadata was not fetched: {listed}.")
