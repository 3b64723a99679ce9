"""Syncs chain data from a node. Importing this module needs the `chain` extra."""

import asyncio
from collections import Counter
from contextlib import aclosing

from db.reputation.ingest import vacuum
from db.reputation.ingest.sync import SyncState
from domain.common.errors import Unavailable
from domain.reputation.ingest.sync import Checkpoint, SyncListener, SyncPlan, SyncPosition, SyncProgress
from providers.chain.node import Node, connect
from providers.chain.registries import Registries, find_deployment, find_registries
from providers.chain.scanner import Scanner
from providers.profiles import ProfileFetcher
from providers.public_http import FetchFailed
from resolvers.context import Services

_POLL_SECONDS = 2
_SECONDS_AFTER_FAILURE = 10
# A checkpoint this far below the head survives ordinary reorganisations, which limits how much is read again.
_FINALITY_DEPTH = 128
# A node can serve a block's header before its logs, so the newest blocks are read again.
_TRAILING_BLOCKS = 64
# A head that is further below our position means that the node is lagging, rather than that the chain got shorter.
_MAX_HEAD_LAG = 1000
_HEAD_RETRIES = 3
_MALFORMED_SHOWN = 20
_CONCURRENT_FETCHES = 16
_VACUUM_THRESHOLD = 5000


async def sync_chain(services: Services, rpc_url: str, plan: SyncPlan, listener: SyncListener) -> SyncProgress:
    """Sync to the head of the chain, or forever if `plan.follow` is set. Cancelling is safe at any point."""
    async with connect(rpc_url, listener.notice) as node:
        chain_id = await node.chain_id()
        registries, warnings = await find_registries(node, chain_id, plan)
        for warning in warnings:
            listener.notice(warning)
        state = SyncState(services.db, chain_id)
        await _start(node, state, registries, plan, listener)
        progress = SyncProgress(chain_id)
        indexer = _Indexer(node, state, registries, progress, listener)
        profiles = _ProfileSync(state, plan.ipfs_gateway, progress, listener)
        while True:
            try:
                stored_before = progress.stored
                await indexer.catch_up(plan.confirmations)
                if progress.stored - stored_before >= _VACUUM_THRESHOLD:
                    await vacuum(services.db)
                if plan.fetch_metadata:
                    await profiles.fetch_missing()
            except Unavailable as error:
                if not plan.follow:
                    raise
                listener.notice(f"{error.message} Trying again in {_SECONDS_AFTER_FAILURE} s.")
                await asyncio.sleep(_SECONDS_AFTER_FAILURE - _POLL_SECONDS)
            if not plan.follow:
                return progress
            await asyncio.sleep(_POLL_SECONDS)


async def _start(node: Node, state: SyncState, registries: Registries, plan: SyncPlan, listener: SyncListener) -> None:
    if plan.from_block is not None:
        await state.start(registries, plan.from_block)
    elif new := registries.keys() - (await state.position()).next_blocks.keys():
        if block := await find_deployment(node, new):
            listener.notice(f"Starting at block {block:,} for {', '.join(sorted(new))}. --from-block sets another.")
        await state.start(new, block)
    if plan.rescan:
        await state.reopen(registries, plan.from_block or 0)


class _Indexer:
    def __init__(
        self, node: Node, state: SyncState, registries: Registries, progress: SyncProgress, listener: SyncListener
    ) -> None:
        self._node, self._state, self._registries = node, state, registries
        self._progress, self._listener = progress, listener
        self._scanner = Scanner(node)
        self._passes_until_rereading = 0

    async def catch_up(self, confirmations: int) -> None:
        progress = self._progress
        progress.last_block = await self._roll_back_orphans() - confirmations
        unread = await self._reopen_trailing_blocks()
        while True:
            position = await self._state.position()
            first = self._next_block(position)
            progress.next_block = max(first, unread)
            if progress.first_block is None or progress.next_block < progress.first_block:
                progress.first_block = progress.next_block
            self._listener.advanced(progress)
            if first > progress.last_block:
                return
            if not await self._read_range(position, first, progress.last_block, unread):
                progress.last_block, unread = await self._roll_back_orphans() - confirmations, 0

    def _next_block(self, position: SyncPosition) -> int:
        return min(position.next_blocks[contract] for contract in self._registries)

    async def _reopen_trailing_blocks(self) -> int:
        """Return the first block that has never been read. Skip passes if the window takes several requests."""
        position = await self._state.position()
        self._passes_until_rereading -= 1
        if position.checkpoints and self._passes_until_rereading <= 0:
            await self._state.reopen(self._registries, position.checkpoints[0].block_number + 1 - _TRAILING_BLOCKS)
            self._passes_until_rereading = _TRAILING_BLOCKS // self._scanner.span
        return self._next_block(position)

    async def _read_range(self, position: SyncPosition, first: int, last: int, unread: int) -> bool:
        """Return False on a reorganisation. A contract that was added later is read alone until it catches up."""
        behind = {name: roles for name, roles in self._registries.items() if position.next_blocks[name] == first}
        final = last - _FINALITY_DEPTH
        stops = [last, final, unread - 1, *(position.next_blocks[name] - 1 for name in self._registries)]
        scan = await self._scanner.scan(behind, first, min(stop for stop in stops if stop >= first))
        # Checking the ranges of final blocks too would double the requests of a first sync.
        for checkpoint in {*position.checkpoints[:1], scan.end} if scan.end.block_number > final else ():
            if not await self._is_canonical(checkpoint):
                return False
        self._progress.stored += await self._state.advance(position, behind, scan.end, scan.records)
        for message in scan.malformed if first >= unread else ():
            self._progress.malformed += 1
            if self._progress.malformed <= _MALFORMED_SHOWN:
                self._listener.notice(message)
        return True

    async def _is_canonical(self, checkpoint: Checkpoint) -> bool:
        return (await self._node.block(checkpoint.block_number)).hash == checkpoint.block_hash

    async def _roll_back_orphans(self) -> int:
        """Roll back the blocks that are no longer canonical, and return the chain's head."""
        checkpoints = (await self._state.position()).checkpoints
        head = await self._head(at_least=checkpoints[0].block_number if checkpoints else 0)
        for checkpoint in checkpoints:
            if checkpoint.block_number <= head and await self._is_canonical(checkpoint):
                if checkpoint != checkpoints[0]:
                    await self._rewind(checkpoint.block_number + 1)
                return head
        if checkpoints:
            await self._rewind(0)
        return head

    async def _head(self, at_least: int) -> int:
        head = await self._node.head()
        if head < at_least - _MAX_HEAD_LAG:
            raise Unavailable(f"The node is at block {head:,}, far behind block {at_least:,}, which has been read.")
        # Behind a load balancer, the next request may reach a node that is up to date.
        for _ in range(_HEAD_RETRIES):
            if head < at_least:
                await asyncio.sleep(0.5)
                head = await self._node.head()
        return head

    async def _rewind(self, block: int) -> None:
        undone = await self._state.rewind(block)
        self._progress.undone += undone
        self._listener.notice(f"The chain was reorganised. Took back {undone:,} records from block {block:,} on.")


class _ProfileSync:
    """Fetches agents' remote metadata, trying each URI once per run."""

    def __init__(self, state: SyncState, gateway: str | None, progress: SyncProgress, listener: SyncListener) -> None:
        self._state, self._gateway, self._progress, self._listener = state, gateway, progress, listener
        self._failed: set[tuple[int, str]] = set()
        self._stored_when_done = -1

    async def fetch_missing(self) -> None:
        if self._stored_when_done == self._progress.stored:
            return
        causes: Counter[str] = Counter()
        async with aclosing(ProfileFetcher(self._gateway)) as fetcher:
            after = -1
            while agents := await self._state.agents_without_profile(after, _CONCURRENT_FETCHES):
                untried = [agent for agent in agents if agent not in self._failed]
                outcomes = await asyncio.gather(*(fetcher.fetch(uri) for _, uri in untried), return_exceptions=True)
                for agent, outcome in zip(untried, outcomes, strict=True):
                    if isinstance(outcome, BaseException):
                        self._failed.add(agent)
                        causes[str(outcome) if isinstance(outcome, FetchFailed) else type(outcome).__name__] += 1
                    else:
                        await self._state.attach_profile(*agent, outcome)
                        self._progress.profiles += 1
                self._listener.advanced(self._progress)
                after = agents[-1][0]
        self._stored_when_done = self._progress.stored
        if causes:
            listed = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
            self._listener.notice(f"Some metadata was not fetched: {listed}.")
