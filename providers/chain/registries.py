"""Finds a chain's registries, and the block from which to read them."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from domain.reputation.ingest.sync import MAIN_NETS, STANDARD_CREATED, TEST_CHAINS, TEST_NETS, Registry, SyncPlan
from providers.chain.node import Node, RequestRejected

Registries = Mapping[str, set[Registry]]


async def find_registries(node: Node, chain_id: int, plan: SyncPlan) -> tuple[Registries, list[str]]:
    """Return the contracts to read, and a warning for each address that has no contract."""
    official = TEST_NETS if chain_id in TEST_CHAINS else MAIN_NETS
    is_missing = not await _is_deployed(node, official[Registry.IDENTITY])
    if is_missing and await _is_deployed(node, TEST_NETS[Registry.IDENTITY]):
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
    if await _is_deployed(node, official[Registry.VALIDATION]):
        registries.setdefault(official[Registry.VALIDATION], set()).add(Registry.VALIDATION)
    return registries, warnings


async def _is_deployed(node: Node, address: str) -> bool:
    try:
        return await node.has_code(address)
    except RequestRejected:
        # A node that serves only logs can't tell, so assume that the contract exists.
        return True


async def find_deployment(node: Node, contracts: Collection[str]) -> int:
    """Bisect for the first block that may have one of the contracts."""
    low, high = 0, await node.head()
    while low < high:
        middle = (low + high) // 2
        if await _predates(node, middle, contracts):
            low = middle + 1
        else:
            high = middle
    return low


async def _predates(node: Node, block: int, contracts: Collection[str]) -> bool:
    """Return True only if the block is known to be older than every contract."""
    try:
        for contract in contracts:
            if await node.has_code(contract, block):
                return False
        return True
    except RequestRejected:
        # The node has pruned that block's state, but headers are kept for longer.
        with suppress(RequestRejected):
            return (await node.block(block)).timestamp < STANDARD_CREATED.timestamp()
        return False
